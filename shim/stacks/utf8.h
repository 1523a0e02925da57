#pragma once

#include <cstdint>
#include <string>

namespace culprit::shim {

inline void AppendUtf8(std::string& text, uint32_t point) {
  // Python keeps the bytes of a file name that is not UTF-8 as lone surrogates.
  if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
    text += static_cast<char>(point & 0xff);
    return;
  }
  const int following = 1 + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xff80 >> following) | (point >> (6 * following)));
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3f));
}

}  // namespace culprit::shim
