// The output formats. To add one, write a Renderer and give it a line in AllFormats.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "viewer/render/renderer.h"

namespace culprit {

struct OutputFormat {
  std::string_view name;
  std::string_view extension;  // with its dot
  std::unique_ptr<Renderer> (*make)();
};

// The first is the default.
std::span<const OutputFormat> AllFormats();

}  // namespace culprit
