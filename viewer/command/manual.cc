// culprit manual: the man page, made from the commands' own descriptions.
#include <iostream>

#include "collector/report/text.h"
#include "viewer/command/command.h"
#include "viewer/command/help.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

// A line of roff that shows this text as it could be typed.
std::string Line(std::string_view text) {
  std::string line = "\\&";
  for (const char c : text) {
    line += c == '\\' ? "\\e" : c == '-' ? "\\-" : c == '\'' ? "\\(aq" : c == '`' ? "\\(ga" : std::string(1, c);
  }
  return line + '\n';
}

void WriteTerm(std::string_view term, std::string_view meaning) {
  std::cout << ".TP\n.B " << Line(term) << Line(meaning);
}

void WriteCommand(const Usage& usage) {
  std::cout << ".SS " << Line(Synopsis(usage)) << Line(usage.summary);
  if (!usage.operands.name.empty()) WriteTerm(usage.operands.name, usage.operands.help);
  for (const Option& option : usage.options) WriteTerm(Signature(option), option.help);
  for (const Example& example : usage.examples) {
    std::cout << ".PP\n" << Line(example.purpose + ':') << ".IP\n.EX\n" << Line(example.command) << ".EE\n";
  }
}

class ManualCommand final : public Command {
 public:
  Usage Describe() override {
    return {"manual",
            "Print the manual page.",
            {},
            {},
            {{"Read it where it is not installed", "culprit manual | man -l -"}}};
  }

  int Run(const std::vector<std::string>& /*operands*/) override {
    const std::vector<Usage> usages = DescribeAll();

    std::cout << ".TH CULPRIT 1 \"\" \"culprit " CULPRIT_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
              << ".SH NAME\nculprit \\- " << kPurpose << "\n.SH SYNOPSIS\n.nf\n";
    for (const Usage& usage : usages) std::cout << Line(Synopsis(usage));
    std::cout
        << ".fi\n.SH DESCRIPTION\n"
        << Line(
               "culprit records the CUDA calls of an unmodified program into a trace folder, and names the lines of "
               "your own code that crashed, hung, leaked or waited for the GPU unasked.")
        << ".SH COMMANDS\n";
    for (const Usage& usage : usages) WriteCommand(usage);
    std::cout << ".SH FINDINGS\n";
    for (size_t kind = 0; kind < kKindNames.size(); ++kind)
      WriteTerm(kKindNames[kind], Meaning(static_cast<Kind>(kind)));
    std::cout << ".SH EXIT STATUS\n";
    for (const auto& [status, meaning] : kExitStatuses) WriteTerm(status, meaning);
    std::cout << ".SH ENVIRONMENT\n";
    WriteTerm("CULPRIT_OUTPUT", "The trace folder, without -o or with a bare LD_PRELOAD=libculprit.so.");
    WriteTerm(DebugLogOption::kVariable, "As --debug-log: a file, or 1 for standard error.");
    WriteTerm("NO_COLOR", "If not empty, no colour is used.");
    WriteTerm("COLUMNS", "The width of the text report, in place of the terminal's.");
    std::cout << ".SH FILES\n";
    WriteTerm("culprit.toml",
              "A project's settings, found in the working folder or above: fail-on, baseline, own, root, "
              "unused-suppressions, [thresholds], [[no-sync]] and [[suppress]]. docs/ci.md describes them.");
    std::cout << ".SH SEE ALSO\n" << Line("compute-sanitizer, nsys");
    return 0;
  }
};

}  // namespace

std::unique_ptr<Command> MakeManualCommand() { return std::make_unique<ManualCommand>(); }

}  // namespace culprit
