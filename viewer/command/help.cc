#include "viewer/command/help.h"

#include <unistd.h>

#include "collector/report/text.h"
#include "viewer/input/values.h"
#include "viewer/terminal/page.h"

namespace culprit {
namespace {

void WriteRow(Page& page, std::string_view term, std::string_view meaning, size_t column) {
  if (term.size() + 4 > column) page.Paragraph("  ", term);
  page.Paragraph(Format("  {:{}}", term.size() + 4 > column ? "" : term, column - 2), meaning);
}

void WriteExample(Page& page, const Example& example) {
  page.Paragraph("  # ", example.purpose, Tone::kFaint);
  page.Verbatim("  " + example.command);
}

void WriteHeading(Page& page, std::string_view heading) {
  page.Gap();
  page.Paragraph("", heading, Tone::kStrong);
}

}  // namespace

std::string Synopsis(const Usage& usage) {
  const Operands& operands = usage.operands;
  std::string line = Format("culprit {}{}", usage.name, usage.options.empty() ? "" : " [OPTIONS]");
  if (operands.a_program) return Format("{} -- {} [ARGS...]", line, operands.name);
  if (operands.name.empty()) return line;
  return Format(operands.least == 0 ? "{} [{}{}]" : "{} {}{}", line, operands.name, operands.most < 0 ? "..." : "");
}

std::string Signature(const Option& option) {
  return Join(SplitList(option.names), ", ") + (option.NeedsValue() ? " " : "") + option.value;
}

void WriteOverview(std::ostream& out) {
  constexpr size_t kColumn = 18;
  Page page(out, ScreenOf(STDOUT_FILENO));
  page.Paragraph("culprit: ", kPurpose);
  std::vector<Example> examples;
  WriteHeading(page, "Commands");
  for (const Usage& usage : DescribeAll()) {
    WriteRow(page, usage.name, usage.summary, kColumn);
    if (!usage.examples.empty()) examples.push_back(usage.examples.front());
  }
  WriteHeading(page, "Examples");
  for (const Example& example : examples) WriteExample(page, example);
  WriteHeading(page, "Exit status");
  for (const auto& [status, meaning] : kExitStatuses) WriteRow(page, status, meaning, kColumn);
  page.Gap();
  page.Paragraph("", "`culprit COMMAND --help` lists a command's options; `culprit --version` prints the version.");
}

void WriteHelp(const Usage& usage, std::ostream& out) {
  constexpr size_t kColumn = 30;
  Page page(out, ScreenOf(STDOUT_FILENO));
  page.Paragraph("Usage: ", Synopsis(usage));
  page.Gap();
  page.Paragraph("", usage.summary);
  if (!usage.operands.name.empty()) {
    page.Gap();
    WriteRow(page, usage.operands.name, usage.operands.help, kColumn);
  }
  if (!usage.options.empty()) WriteHeading(page, "Options");
  for (const Option& option : usage.options) WriteRow(page, Signature(option), option.help, kColumn);
  if (!usage.examples.empty()) WriteHeading(page, "Examples");
  for (const Example& example : usage.examples) WriteExample(page, example);
}

}  // namespace culprit
