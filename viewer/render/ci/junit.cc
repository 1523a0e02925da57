// JUnit XML: a test case for each finding and each test in which it happened, and one for the trace as a whole.
#include <algorithm>
#include <sstream>

#include "collector/report/text.h"
#include "viewer/input/project.h"
#include "viewer/render/renderer.h"
#include "viewer/render/text/finding_text.h"
#include "viewer/terminal/printable.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

enum class Outcome : uint8_t { kPassed, kFailed, kSkipped };

struct TestCase {
  std::string group;
  std::string name;
  Outcome outcome = Outcome::kPassed;
  std::string message;
  std::string detail;  // printable already, in lines
  std::string file;
  uint32_t line = 0;
};

std::string Escaped(std::string_view printable) {
  std::string text;
  for (const char c : printable) {
    text += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : std::string(1, c);
  }
  return text;
}

std::string Attribute(std::string_view name, std::string_view value) {
  constexpr size_t kLongest = 1000;
  return Format(" {}=\"{}\"", name, Escaped(Clipped(Printable(value), kLongest)));
}

void AddFinding(std::vector<TestCase>& cases, const Verdict& verdict, const Finding& finding, Outcome outcome,
                const std::string& message) {
  std::ostringstream detail;
  Page page(detail, {});
  WriteFinding(page, verdict.report, finding, false);
  const std::string file = ProjectPath(finding.site, verdict.root).value_or(finding.site.file);
  const std::string name =
      Format("{} at {}", finding.api, file.empty() ? Place(finding.site) : Format("{}:{}", file, finding.site.line));
  for (const std::string& test : finding.tests.empty() ? std::vector<std::string>{""} : finding.tests) {
    cases.push_back({Format("culprit.{}", Name(finding.kind)), test.empty() ? name : Format("{}: {}", test, name),
                     outcome, message, detail.str(), file, finding.site.line});
  }
}

std::vector<TestCase> Cases(const Verdict& verdict, bool notes) {
  const Report& report = verdict.report;
  const Outcome whole = report.complete() ? Outcome::kPassed : verdict.excused ? Outcome::kSkipped : Outcome::kFailed;
  std::vector<TestCase> cases = {{"culprit", "the trace is complete", whole, Join(Texts(report.caveats), "; ")}};
  for (size_t i = 0; i < report.findings.size(); ++i) {
    const Finding& finding = report.findings[i];
    const Ruling& ruling = verdict.rulings[i];
    const bool loud = finding.severity != Severity::kNote;
    // Without a rule, errors and warnings are what a reader expects to see red.
    if (ruling.fails || (verdict.fail_on.empty() && loud && !ruling.known)) {
      AddFinding(cases, verdict, finding, Outcome::kFailed, finding.message);
    } else if (loud || notes) {
      AddFinding(cases, verdict, finding, Outcome::kSkipped,
                 ruling.known ? "in the baseline" : "does not fail the job");
    }
  }
  for (const auto& [finding, reason] : verdict.suppressed) {
    if (finding.severity != Severity::kNote || notes)
      AddFinding(cases, verdict, finding, Outcome::kSkipped, "suppressed: " + reason);
  }
  for (const UnusedSuppression& unused : verdict.unused) {
    cases.push_back({"culprit.settings", Format("suppression at {}:{}", BaseName(unused.file), unused.line),
                     verdict.unused_fails ? Outcome::kFailed : Outcome::kSkipped, "unused: " + unused.reason});
  }
  for (const std::string& range : verdict.unchecked_ranges) {
    cases.push_back({"culprit.settings", "no-sync range " + range,
                     verdict.unchecked_fails ? Outcome::kFailed : Outcome::kSkipped,
                     "never checked: it had no CUDA call after its warm-up"});
  }
  return cases;
}

void WriteCase(const TestCase& test, std::ostream& out) {
  out << "    <testcase" << Attribute("classname", test.group) << Attribute("name", test.name)
      << Attribute("time", "0");
  if (!test.file.empty()) out << Attribute("file", test.file) << Attribute("line", std::to_string(test.line));
  if (test.outcome == Outcome::kPassed) {
    out << "/>\n";
    return;
  }
  const char* tag = test.outcome == Outcome::kFailed ? "failure" : "skipped";
  out << Format(">\n      <{0}{1}>{2}</{0}>\n    </testcase>\n", tag, Attribute("message", test.message),
                Escaped(test.detail.empty() ? Printable(test.message) : test.detail));
}

class JunitRenderer final : public Renderer {
 public:
  void Write(const Verdict& verdict, const Presentation& presentation, std::ostream& out) override {
    const std::vector<TestCase> cases = Cases(verdict, presentation.notes);
    const std::string totals = Format(R"(name="culprit" tests="{}" failures="{}" errors="0")", cases.size(),
                                      std::ranges::count(cases, Outcome::kFailed, &TestCase::outcome));
    out << Format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0} skipped=\"{1}\">\n",
                  totals, std::ranges::count(cases, Outcome::kSkipped, &TestCase::outcome));
    for (const TestCase& test : cases) WriteCase(test, out);
    out << "  </testsuite>\n</testsuites>\n";
  }
};

}  // namespace

std::unique_ptr<Renderer> MakeJunitRenderer() { return std::make_unique<JunitRenderer>(); }

}  // namespace culprit
