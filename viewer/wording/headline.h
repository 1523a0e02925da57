// The verdict in a line, for the text report and the page alike.
#pragma once

#include <string>

#include "viewer/gate/verdict.h"
#include "viewer/terminal/page.h"

namespace culprit {

struct Headline {
  Tone tone;  // of a severity, or kGood
  std::string text;
  bool counts_findings = false;
};

inline Tone ToneOf(Severity severity) {
  return severity == Severity::kError ? Tone::kError : severity == Severity::kWarning ? Tone::kWarning : Tone::kNote;
}

// "2 errors, 1 warning", "no errors or warnings so far"
Headline WordHeadline(const Verdict& verdict);

struct GateOutcome {
  std::string label;  // "failed: ", "passed: ", or empty where each test has its own verdict
  std::string cause;  // empty if there is no gate
};

GateOutcome WordOutcome(const Verdict& verdict);

// For a clean report: what it does not vouch for.
std::string WordNotChecked(const Report& report);

}  // namespace culprit
