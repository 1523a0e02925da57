#include "shim/stacks/python.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "shim/protocol/wire.h"
#include "shim/stacks/utf8.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxNameLength = 4096;
constexpr size_t kMaxLineTableBytes = size_t{96} << 10;
// CPython's enum _frameowner: from 3.12 on, frames with this owner or a later one mark a call from native code.
constexpr uint8_t kFirstNativeOwner = 3;

template <typename Value = const char*>
Value Read(const char* object, size_t offset) {
  Value value{};
  std::memcpy(&value, object + offset, sizeof(Value));  // NOLINT(bugprone-sizeof-expression): Value may be a pointer
  return value;
}

struct RawString {
  std::string_view bytes;
  size_t width;
};

// The bits are those of PyASCIIObject::state, in Include/cpython/unicodeobject.h.
RawString Characters(const PythonLayout& layout, const char* string) {
  const auto state = Read<uint8_t>(string, layout.string_state);
  const size_t width = std::min(state >> 2 & 7, 4);
  const bool compact = (state & 0x20) != 0;
  const bool ascii = (state & 0x40) != 0;
  const char* data = compact ? string + (ascii ? layout.ascii_data : layout.wide_data) : Read(string, layout.wide_data);
  return {{data, width * std::min(Read<size_t>(string, layout.string_length), kMaxNameLength)}, width};
}

std::string ReadString(const PythonLayout& layout, const char* string) {
  const auto [bytes, width] = Characters(layout, string);
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint32_t point = 0;
    std::memcpy(&point, &bytes[at], width);
    AppendUtf8(text, point);
  }
  return text;
}

std::string_view LineTable(const PythonLayout& layout, const char* code) {
  const char* table = Read(code, layout.code_line_table);
  return {table + layout.bytes_data, std::min(Read<size_t>(table, layout.bytes_size), kMaxLineTableBytes)};
}

uint32_t Checksum(uint32_t checksum, std::string_view bytes) {
  return protocol::ExtendChecksum(checksum, bytes.data(), bytes.size());
}

// A freed code object's address is soon taken by another, and so are those of its parts. From 3.12 on a serial number
// tells them apart; before, only their contents do.
uint64_t Identity(const PythonLayout& layout, const char* code) {
  const uint64_t address = MixHash(0, reinterpret_cast<uintptr_t>(code));
  if (layout.code_serial != 0) return MixHash(address, Read<uint32_t>(code, layout.code_serial)) | 1;

  const std::string_view file = Characters(layout, Read(code, layout.code_file)).bytes;
  const std::string_view name = Characters(layout, Read(code, layout.code_name)).bytes;
  std::string_view table = LineTable(layout, code);
  const uint64_t place = uint64_t{Read<uint32_t>(code, layout.code_first_line)} << 32 | table.size();
  // Long tables are too dear to read at each call. Only code from a string, "<string>", is likely to differ in no more.
  constexpr size_t kEndBytes = 16;
  if (table.size() > kEndBytes && !file.starts_with('<')) table.remove_prefix(table.size() - kEndBytes);
  const uint64_t contents = uint64_t{Checksum(1, file)} << 32 | Checksum(Checksum(1, name), table);
  return MixHash(MixHash(address, place), contents) | 1;
}

uint32_t Instruction(const PythonLayout& layout, const char* frame, const char* code) {
  const ptrdiff_t index = layout.minor == 10
                              ? Read<int32_t>(frame, layout.frame_instruction)
                              : (Read(frame, layout.frame_instruction) - (code + layout.code_instructions)) / 2;
  return static_cast<uint32_t>(std::max<ptrdiff_t>(index, 0));
}

}  // namespace

void PythonStacks::Discover() {
  if (layout_.load() != nullptr) return;
  const PythonLayout* layout = FindPythonLayout();
  const PythonLayout* none = nullptr;
  if (layout == nullptr) return;
  if (!layout_.compare_exchange_strong(none, layout)) {
    delete layout;
    return;
  }
  definitions_.Write(wire::Record::kInterpreter, layout->version.size(), [&](Encoder& out) {
    out.Text(wire::Interpreter::kVersion, layout->version);
    out.Number(wire::Interpreter::kMinor, layout->minor);
    out.Number(wire::Interpreter::kSupported, layout->supported);
  });
}

[[gnu::hot]] uint32_t PythonStacks::Walk(const PythonLayout& layout, Frames& frames) {
  // Finalization frees the frames of daemon threads under their feet.
  const char* thread = layout.is_finalizing() != 0 ? nullptr : layout.thread_state();
  if (thread == nullptr) return 0;
  const char* frame = Read(thread, layout.thread_frame);
  if (frame != nullptr && (layout.minor == 11 || layout.minor == 12)) frame = Read(frame, layout.cframe_frame);

  size_t depth = 0;
  for (; frame != nullptr && depth < frames.size(); frame = Read(frame, layout.frame_previous)) {
    if (layout.minor >= 12 && Read<uint8_t>(frame, layout.frame_owner) >= kFirstNativeOwner) {
      if (depth > 0) frames[depth - 1].position |= 1;
      continue;
    }
    // From 3.14 on the reference carries tag bits.
    const auto* code = reinterpret_cast<const char*>(Read<uintptr_t>(frame, layout.frame_code) & ~uintptr_t{3});
    // From 3.13 on a specialized call of a class runs __init__ above a frame of the interpreter's, which has no lines.
    if (code == nullptr || (layout.minor >= 13 && Read<uint32_t>(code, layout.code_first_line) == 0)) continue;
    const bool entry = layout.minor == 10 || (layout.minor == 11 && Read<uint8_t>(frame, layout.frame_owner) != 0);
    frames[depth++] = {code, Identity(layout, code), Instruction(layout, frame, code) * 2 + (entry ? 1 : 0)};
  }
  if (depth == 0) return 0;

  uint64_t hash = 0;
  for (const Frame& each : std::span(frames.data(), depth)) hash = MixHash(hash, each.identity + each.position * 2UL);
  hash |= 1;
  const auto id = static_cast<uint32_t>(stacks_.Find(hash));
  return id != 0 ? id : Define(layout, hash, frames.data(), depth);
}

uint32_t PythonStacks::Define(const PythonLayout& layout, uint64_t hash, const Frame* frames, size_t depth) {
  const std::lock_guard lock(mutex_);
  if (depth == protocol::kMaxStackDepth) definitions_.NoteLimit(wire::Limit::kStackDepth);
  std::vector<uint32_t> numbers;
  for (const Frame& frame : std::span(frames, depth)) {
    numbers.push_back(CodeId(layout, frame));
    if (numbers.back() == 0) return 0;
    numbers.push_back(frame.position);
  }
  const bool written = definitions_.Write(wire::Record::kPythonStack, numbers.size() * 5, [&](Encoder& out) {
    out.Number(wire::PythonStack::kId, ++last_stack_);
    out.Packed(wire::PythonStack::kFrames, numbers);
  });
  if (!written) return 0;
  stacks_.Set(hash, last_stack_);
  return last_stack_;
}

uint32_t PythonStacks::CodeId(const PythonLayout& layout, const Frame& frame) {
  if (const uint64_t id = codes_.Find(frame.identity)) return static_cast<uint32_t>(id);
  const std::string file = ReadString(layout, Read(frame.code, layout.code_file));
  const std::string name = ReadString(layout, Read(frame.code, layout.code_name));
  const std::string_view table = LineTable(layout, frame.code);
  if (std::max(file.size(), name.size()) >= kMaxNameLength || table.size() == kMaxLineTableBytes) {
    definitions_.NoteLimit(wire::Limit::kCodeName);
  }
  const size_t bytes = file.size() + name.size() + table.size();
  const bool written = definitions_.Write(wire::Record::kPythonCode, bytes, [&](Encoder& out) {
    out.Number(wire::PythonCode::kId, ++last_code_);
    out.Text(wire::PythonCode::kFile, file);
    out.Text(wire::PythonCode::kName, name);
    out.Number(wire::PythonCode::kFirstLine, Read<uint32_t>(frame.code, layout.code_first_line));
    out.Text(wire::PythonCode::kLineTable, table);
  });
  if (!written) return 0;
  codes_.Set(frame.identity, last_code_);
  return last_code_;
}

}  // namespace culprit::shim
