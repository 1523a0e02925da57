#include "viewer/format/format.h"

#include <array>

namespace culprit {

std::span<const OutputFormat> AllFormats() {
  static constexpr std::array kFormats = {
      OutputFormat{"text", ".txt", MakeTextRenderer},
      OutputFormat{"json", ".json", MakeJsonRenderer},
  };
  return kFormats;
}

}  // namespace culprit
