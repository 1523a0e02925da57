#include "viewer/format/format.h"

#include <array>

namespace culprit {

std::span<const OutputFormat> AllFormats() {
  static constexpr std::array kFormats = {
      OutputFormat{"text", ".txt", MakeTextRenderer},
      OutputFormat{"json", ".json", MakeJsonRenderer},
      OutputFormat{"sarif", ".sarif", MakeSarifRenderer},
      OutputFormat{"junit", ".xml", MakeJunitRenderer},
  };
  return kFormats;
}

}  // namespace culprit
