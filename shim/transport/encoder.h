// Writes protobuf fields straight into memory that the caller has sized. Zero and empty values are left out.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <protozero/varint.hpp>
#include <string_view>

namespace culprit::shim {

class Encoder {
 public:
  static constexpr size_t kMaxNumberBytes = 10;

  explicit Encoder(char* start) : cursor_(start) {}

  [[nodiscard]] char* cursor() const { return cursor_; }

  // These may put zeros into the seven bytes that follow.
  void Varint(uint64_t value) { cursor_ = PutVarint(cursor_, value); }

  void Always(uint32_t field, uint64_t value) {
    Tag(field << 3);
    Varint(value);
  }

  template <typename Value>
  void Number(uint32_t field, Value value) {
    if (static_cast<uint64_t>(value) != 0) [[likely]]
      Always(field, static_cast<uint64_t>(value));
  }

  // As Number, for what a launch seldom has.
  template <typename Value>
  void Rare(uint32_t field, Value value) {
    if (static_cast<uint64_t>(value) != 0) [[unlikely]]
      Always(field, static_cast<uint64_t>(value));
  }

  void Text(uint32_t field, std::string_view text) {
    if (!text.empty()) Element(field, text);
  }

  // An element of a repeated field, which counts even when it is empty.
  void Element(uint32_t field, std::string_view text) {
    Tag(field << 3 | 2);
    Varint(text.size());
    Raw(text);
  }

  void Raw(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(cursor_, bytes.data(), bytes.size());
    cursor_ += bytes.size();
  }

  // `body` writes the contents. One byte is set aside for the length; the rare longer message is moved up.
  template <typename Body>
  [[gnu::always_inline]] void Message(uint32_t field, Body&& body) {
    Tag(field << 3 | 2);
    char* const length = cursor_++;
    body();
    const auto size = static_cast<size_t>(cursor_ - length - 1);
    *length = static_cast<char>(size);
    if (size >= 0x80) [[unlikely]]
      cursor_ = WidenLength(length, size);
  }

  template <typename Values>
  void Packed(uint32_t field, const Values& values) {
    if (!values.empty()) [[likely]]
      Message(field, [&] { cursor_ = PutVarints(cursor_, values.data(), values.size()); });
  }

 private:
  // The field is a constant, so this is one store.
  [[gnu::always_inline]] void Tag(uint32_t tag) { cursor_ = Spread(cursor_, tag); }

  // Without a loop, whose length no branch predictor knows.
  [[gnu::always_inline]] static char* Spread(char* at, uint64_t value) {
    if (value >> 56 != 0) [[unlikely]]
      return at + protozero::add_varint_to_buffer(at, value);
    const auto last = static_cast<unsigned>(std::bit_width(value | 1) - 1) * 37 / 256;  // over 7
    value = (value & 0x0000'0000'0fff'ffff) | (value & 0x00ff'ffff'f000'0000) << 4;
    value = (value & 0x0000'3fff'0000'3fff) | (value & 0x0fff'c000'0fff'c000) << 2;
    value = (value & 0x007f'007f'007f'007f) | (value & 0x3f80'3f80'3f80'3f80) << 1;
    value |= 0x0080'8080'8080'8080 >> (56 - 8 * last);
    std::memcpy(at, &value, sizeof value);
    return at + last + 1;
  }

  // Ids, dimensions and the time from one record to the next mostly fit two bytes, which take a third of the work.
  [[gnu::always_inline]] static char* Put(char* at, uint64_t value) {
    if (value >> 14 != 0) return Spread(at, value);
    const uint64_t more = (value + 0x3f80) >> 14;
    const auto bytes = static_cast<uint16_t>(value + (value & 0x3f80) + (more << 7));
    std::memcpy(at, &bytes, sizeof bytes);
    return at + more + 1;
  }

  // Out of line, since a framework has pushed our code out of the cache by its next call.
  [[gnu::noinline, gnu::hot]] static char* PutVarint(char* at, uint64_t value) { return Put(at, value); }

  template <typename Value>
  [[gnu::noinline, gnu::hot]] static char* PutVarints(char* at, const Value* values, size_t count) {
    for (size_t i = 0; i < count; ++i) at = Put(at, values[i]);
    return at;
  }

  [[gnu::noinline]] static char* WidenLength(char* length, size_t size) {
    char* const body = length + protozero::length_of_varint(size);
    std::memmove(body, length + 1, size);
    protozero::add_varint_to_buffer(length, size);
    return body + size;
  }

  char* cursor_;
};

}  // namespace culprit::shim
