// Writes protobuf fields straight into memory that the caller has sized. Zero and empty values are left out.
#pragma once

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

  void Varint(uint64_t value) { cursor_ += protozero::add_varint_to_buffer(cursor_, value); }

  void Always(uint32_t field, uint64_t value) {
    Varint(field << 3);
    Varint(value);
  }

  template <typename Value>
  void Number(uint32_t field, Value value) {
    if (static_cast<uint64_t>(value) != 0) Always(field, static_cast<uint64_t>(value));
  }

  void Text(uint32_t field, std::string_view text) {
    if (!text.empty()) Element(field, text);
  }

  // An element of a repeated field, which counts even when it is empty.
  void Element(uint32_t field, std::string_view text) {
    Varint(field << 3 | 2);
    Varint(text.size());
    Raw(text);
  }

  void Raw(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(cursor_, bytes.data(), bytes.size());
    cursor_ += bytes.size();
  }

  // `body` writes the contents. One byte is set aside for the length; the rare longer message is moved up.
  template <typename Body>
  void Message(uint32_t field, Body&& body) {
    Varint(field << 3 | 2);
    char* const length = cursor_++;
    body();
    const auto size = static_cast<size_t>(cursor_ - length - 1);
    if (size >= 0x80) [[unlikely]] {
      const int length_bytes = protozero::length_of_varint(size);
      std::memmove(length + length_bytes, length + 1, size);
      cursor_ += length_bytes - 1;
    }
    protozero::add_varint_to_buffer(length, size);
  }

  template <typename Values>
  void Packed(uint32_t field, const Values& values) {
    if (values.empty()) return;
    Message(field, [&] {
      for (const auto value : values) Varint(value);
    });
  }

 private:
  char* cursor_;
};

}  // namespace culprit::shim
