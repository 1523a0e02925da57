#include "viewer/terminal/printable.h"

#include <utf8proc.h>

#include <algorithm>

#include "collector/report/text.h"

namespace culprit {
namespace {

struct Character {
  utf8proc_int32_t code;  // negative for an invalid byte
  size_t bytes;

  [[nodiscard]] size_t Columns() const { return code < 0x7f ? 1 : static_cast<size_t>(utf8proc_charwidth(code)); }
};

Character First(std::string_view text) {
  utf8proc_int32_t code = -1;
  const utf8proc_ssize_t bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                  static_cast<utf8proc_ssize_t>(text.size()), &code);
  return bytes > 0 ? Character{code, static_cast<size_t>(bytes)} : Character{-1, 1};
}

// U+FFFE and U+FFFF are among these because XML forbids them.
bool IsUnsafe(utf8proc_int32_t code) {
  const utf8proc_property_t* property = utf8proc_get_property(code);
  return property->category == UTF8PROC_CATEGORY_CC || property->category == UTF8PROC_CATEGORY_ZL ||
         property->category == UTF8PROC_CATEGORY_ZP || (code >= 0x202a && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

}  // namespace

std::string Printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return std::string(text);
  std::string result;
  while (!text.empty()) {
    const Character character = First(text);
    if (character.code == '\t') {
      result += ' ';
    } else if (character.code >= 0 && !IsUnsafe(character.code)) {
      result += text.substr(0, character.bytes);
    } else if (character.bytes == 1) {
      result += Format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      result += Format("\\u{:04x}", character.code);
    }
    text.remove_prefix(character.bytes);
  }
  return result;
}

size_t Width(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) {
    const Character character = First(text);
    columns += character.Columns();
    text.remove_prefix(character.bytes);
  }
  return columns;
}

std::string_view Fitting(std::string_view text, size_t columns) {
  size_t end = 0;
  while (end < text.size()) {
    const Character character = First(text.substr(end));
    if (character.Columns() > columns) break;
    columns -= character.Columns();
    end += character.bytes;
  }
  return text.substr(0, end);
}

std::string Clipped(std::string_view text, size_t columns) {
  constexpr std::string_view kEllipsis = "...";
  if (Fitting(text, columns).size() == text.size()) return std::string(text);
  return std::string(Fitting(text, columns - std::min(columns, kEllipsis.size()))).append(kEllipsis);
}

}  // namespace culprit
