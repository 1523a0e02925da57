#include "viewer/terminal/diagnostics.h"

#include <unistd.h>

#include <iostream>

#include "collector/report/text.h"
#include "viewer/terminal/page.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

// In one write, so that the lines of two threads or ranks do not mix.
void WriteDiagnostic(std::string_view coloured_label, std::string_view plain_label, std::string_view message) {
  constexpr size_t kLongest = 2000;
  const std::string_view label = ScreenOf(STDERR_FILENO).colour ? coloured_label : plain_label;
  std::cerr << Format("{} {}\n", label, Clipped(Printable(message), kLongest));
}

}  // namespace

void LogError(std::string_view message) {
  WriteDiagnostic("culprit: \x1b[1;31merror:\x1b[m", "culprit: error:", message);
}

void LogNotice(std::string_view message) { WriteDiagnostic("\x1b[1;33mculprit:\x1b[m", "culprit:", message); }

}  // namespace culprit
