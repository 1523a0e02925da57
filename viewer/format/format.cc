#include "viewer/format/format.h"

#include <array>

namespace culprit {

std::span<const OutputFormat> AllFormats() {
  static constexpr std::array kFormats = {
      OutputFormat{"text", ".txt", MakeTextRenderer},   OutputFormat{"json", ".json", MakeJsonRenderer},
      OutputFormat{"html", ".html", MakeHtmlRenderer},  OutputFormat{"sarif", ".sarif", MakeSarifRenderer},
      OutputFormat{"junit", ".xml", MakeJunitRenderer}, OutputFormat{"perfetto", ".pftrace", MakePerfettoRenderer},
  };
  return kFormats;
}

}  // namespace culprit
