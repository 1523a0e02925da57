#include "collector/symbols/python_lines.h"

#include <string_view>

namespace culprit {
namespace {

// 3.10: pairs of a length in bytes and a signed change of line, of which -128 means "no line".
int64_t LineChange310(std::string_view table, uint64_t byte_offset) {
  int64_t change = 0;
  uint64_t end = 0;
  for (size_t at = 0; at + 1 < table.size() && end <= byte_offset; at += 2) {
    end += static_cast<uint8_t>(table[at]);
    if (const auto step = static_cast<int8_t>(table[at + 1]); step != INT8_MIN) change += step;
  }
  return change;
}

// Six bits to a byte, lowest first; the lowest bit of the whole is the sign.
int64_t SignedNumber(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size() && i < 6; ++i) {
    value |= uint64_t{static_cast<uint8_t>(bytes[i]) & 63U} << (6 * i);
    if ((bytes[i] & 64) == 0) break;
  }
  return static_cast<int64_t>(value >> 1) * ((value & 1) != 0 ? -1 : 1);
}

// From 3.11: an entry starts with the only byte that has its top bit set, and that holds its form and its length.
int64_t LineChange311(std::string_view table, uint64_t instruction) {
  constexpr int kOneLineForm = 10;  // and the next two: the line grows by 0, 1 or 2
  constexpr int kNoColumnsForm = 13;
  constexpr int kLongForm = 14;
  int64_t change = 0;
  uint64_t end = 0;
  for (size_t at = 0; at < table.size() && end <= instruction; ++at) {
    const auto head = static_cast<uint8_t>(table[at]);
    if ((head & 0x80) == 0) continue;
    const int form = head >> 3 & 15;
    end += (head & 7U) + 1;
    if (form >= kOneLineForm && form < kNoColumnsForm) change += form - kOneLineForm;
    if (form == kNoColumnsForm || form == kLongForm) change += SignedNumber(table.substr(at + 1));
  }
  return change;
}

}  // namespace

uint32_t PythonLine(const pb::PythonCode& code, uint32_t minor, uint32_t instruction) {
  const int64_t change = minor == 10 ? LineChange310(code.line_table(), uint64_t{instruction} * 2)
                                     : LineChange311(code.line_table(), instruction);
  return static_cast<uint32_t>(std::max<int64_t>(code.first_line() + change, 0));
}

}  // namespace culprit
