#include "viewer/wording/call_text.h"

#include <array>
#include <span>

#include "collector/report/text.h"
#include "shim/protocol/error_names.h"

namespace culprit {
namespace {

std::string Hex(uint64_t value) { return Format("{:#x}", value); }

void AddLaunch(const pb::Call& fields, const std::string& kernel, std::vector<std::string>& parts) {
  constexpr int kShapeNumbers = 7;
  if (!kernel.empty()) parts.push_back(kernel);
  if (fields.shape_size() < kShapeNumbers) return;
  const auto& n = fields.shape();
  parts.push_back(Shape({{n[0], n[1], n[2]}, {n[3], n[4], n[5]}, n[6]}));
}

void AddOperands(const Call& call, std::vector<std::string>& parts) {
  const pb::Call& fields = call.fields;
  if (call.op() == pb::OP_COPY) {
    // An array or a symbol has no address in the trace.
    const auto side = [](uint64_t address) { return address == 0 ? "?" : Hex(address); };
    parts.push_back(Format("{} <- {}", side(fields.handle()), side(fields.source())));
    return;
  }
  if (fields.handle() != 0 || call.op() == pb::OP_RELEASE) {
    parts.push_back(call.op() == pb::OP_CREATE ? Format("[{}]", Hex(fields.handle())) : Hex(fields.handle()));
  }
  if (fields.source() != 0) parts.push_back("from " + Hex(fields.source()));
}

}  // namespace

std::string ArgumentsText(const Call& call, const std::string& kernel) {
  constexpr std::array<const char*, 5> kDirections = {"", "host to host", "host to device", "device to host",
                                                      "device to device"};
  const pb::Call& fields = call.fields;
  std::vector<std::string> parts;
  AddLaunch(fields, kernel, parts);
  AddOperands(call, parts);
  if (fields.bytes() != 0) parts.push_back(Bytes(fields.bytes()));
  if (fields.direction() != pb::DIRECTION_UNKNOWN) parts.emplace_back(kDirections.at(fields.direction()));
  if (fields.has_value()) parts.push_back(std::to_string(fields.value()));
  if (fields.stream() != 0) {
    parts.push_back(Format("stream {}", fields.stream()));
  } else if (fields.has_stream_handle()) {
    parts.push_back("unknown stream " + Hex(fields.stream_handle()));
  }
  return Join(parts, ", ");
}

std::string ResultName(const Call& call) {
  using Names = std::span<const protocol::ErrorName>;
  for (const auto& [code, name] :
       call.api->driver() ? Names(protocol::kDriverErrors) : Names(protocol::kRuntimeErrors)) {
    if (code == call.fields.result()) return name;
  }
  return Format("error {}", call.fields.result());
}

}  // namespace culprit
