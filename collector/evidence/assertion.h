// The driver's line on a failed assertion: "FILE:LINE: FUNCTION: block: [X,Y,Z], thread: [X,Y,Z] Assertion `..`
// failed."
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "collector/state/work.h"
#include "collector/symbols/python_source.h"

namespace culprit {

// What the line does not give fits every launch, and names no kernel.
class Assertion {
 public:
  Assertion(const std::string& text, const SourceReader& source_line);

  // Whether the launch is known to have no such block, or no such thread.
  [[nodiscard]] bool LiesOutside(const Work& launch) const;

  // Whether its function is this demangled kernel, and not an overload that any kernel may have called.
  [[nodiscard]] bool LiesIn(const std::string& kernel) const;

  // Of PyTorch's and Triton's assertions only a bare name is known. A method or an overload may have it too, and one
  // Triton kernel may call another.
  [[nodiscard]] bool HasNameOf(const std::string& kernel) const;

 private:
  std::string function_;
  std::map<std::string, std::string> template_arguments_;
  std::array<uint32_t, 6> indices_{};  // of the block, then of the thread
};

}  // namespace culprit
