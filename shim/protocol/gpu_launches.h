// Tells device code that can launch work itself. The kernel in which a fault lies may then be one that the host never
// launched, and a kernel's own end is not the end of its work.
#pragma once

#include <string_view>

namespace culprit::protocol {

// Of a cubin's symbol, or of its whole string table. The device runtime has several names for cudaLaunchDevice.
constexpr bool NamesGpuLaunch(std::string_view symbols) {
  return symbols.find("LaunchDevice") != std::string_view::npos ||
         symbols.find("cudaGraphLaunch") != std::string_view::npos;
}

}  // namespace culprit::protocol
