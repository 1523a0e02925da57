#include "shim/record/source_watch.h"

#include <algorithm>

#include "shim/driver/driver.h"
#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

constexpr size_t kMostUploads = 64;  // of one thread

bool IsPlainUpload(const OpenCall& call) {
  const Arguments& copy = call.arguments;
  return call.api->op == Op::kCopy && call.api->takes_stream && copy.source != 0 && copy.bytes != 0 &&
         copy.source_span <= copy.bytes &&
         (copy.direction == Direction::kHostToDevice || copy.direction == Direction::kUnknown);
}

}  // namespace

bool SourceWatch::IsQueued(const Upload& upload) const {
  const Stream& stream = *upload.stream;
  return recording_.markers.DoneNow(stream) < upload.ahead && stream.slot != 0 && stream.id == upload.stream_id;
}

std::optional<uint32_t> SourceWatch::Checksum(const Upload& upload) {
  if (buffer_.size() < upload.bytes) buffer_.resize(upload.bytes);
  if (protocol::ReadCarefully(upload.source, buffer_.data(), upload.bytes) != upload.bytes) return std::nullopt;
  return protocol::ExtendChecksum(1, buffer_.data(), upload.bytes);
}

void SourceWatch::Add(const OpenCall& call) {
  const Stream& stream = *call.stream;
  if (!IsPlainUpload(call) || stream.kind == wire::StreamKind::kCapture) return;
  Upload upload{&stream, stream.id, call.ticket, stream.marked, call.arguments.source, call.arguments.bytes, 0};
  if (upload.ahead >= call.ticket || recording_.markers.Done(stream) >= upload.ahead || !IsPinned(upload.source))
    return;
  std::erase_if(uploads_, [&](const Upload& each) { return recording_.markers.Done(*each.stream) >= each.ahead; });
  if (uploads_.size() == kMostUploads) {
    recording_.fingerprints.Refuse();
  } else if (recording_.fingerprints.Spend(upload.bytes, call.entered_ns)) {
    const std::optional<uint32_t> checksum = Checksum(upload);
    upload.checksum = checksum.value_or(0);
    if (checksum) uploads_.push_back(upload);
  }
}

void SourceWatch::ReadAgain(const OpenCall& call) {
  const Arguments& copy = call.arguments;
  const bool waits = call.api->traits().sync || (call.api->op == Op::kCopy && !call.api->takes_stream);
  if (!waits && !IsPlainUpload(call)) return;
  std::erase_if(uploads_, [&](const Upload& upload) {
    if (!waits && (copy.source >= upload.source + upload.bytes || upload.source >= copy.source + copy.bytes))
      return false;
    if (IsQueued(upload) && Checksum(upload).value_or(upload.checksum) != upload.checksum && IsQueued(upload)) {
      lane_.WriteTimed(wire::Record::kChangedSource, protocol::ClockNs(), 0, [&](Encoder& out) {
        out.Number(wire::ChangedSource::kStream, upload.stream_id);
        out.Number(wire::ChangedSource::kTicket, upload.ticket);
      });
    }
    return true;
  });
}

}  // namespace culprit::shim
