// culprit log
#include <unistd.h>

#include <iostream>
#include <optional>

#include "collector/follow/analyze.h"
#include "collector/report/text.h"
#include "viewer/command/command.h"
#include "viewer/command/rule_options.h"
#include "viewer/gate/suite.h"
#include "viewer/input/values.h"
#include "viewer/render/log/call_log.h"
#include "viewer/terminal/diagnostics.h"
#include "viewer/wording/report_words.h"

namespace culprit {
namespace {

auto AppendNumbers(std::vector<uint64_t>& numbers) {
  return [&numbers](const std::string& list) {
    for (const std::string& item : SplitList(list)) numbers.push_back(ParseNumber(item));
  };
}

auto AppendGlobs(std::vector<std::string>& globs) {
  return [&globs](const std::string& list) { std::ranges::copy(SplitList(list), std::back_inserter(globs)); };
}

class LogCommand final : public Command {
 public:
  Usage Describe() override {
    Usage usage{
        "log",
        "List a trace's calls, one a line: number, seconds, thread, call, result, duration and site.",
        {"TRACE", "A trace folder.", 1, 1},
        {{"-p,--process,--pid", "PIDS", "Only these processes.", AppendNumbers(filter_.pids)},
         {"--rank", "RANKS", "Only these ranks.", AppendNumbers(filter_.ranks)},
         {"-t,--thread", "TIDS", "Only these threads.", AppendNumbers(filter_.threads)},
         {"-s,--stream", "NUMBERS", "Only calls on these streams, numbered as in the report.",
          AppendNumbers(filter_.streams)},
         {"--api", "GLOBS", "Only these functions, as in 'cudaMemcpy*,cudaFree'.", AppendGlobs(filter_.apis)},
         {"--kernel", "GLOB", "Only launches of this kernel. Repeat it for several.", Append(filter_.kernels)},
         {"-x,--exclude", "GLOBS", "Leave out these functions and kernels.", AppendGlobs(filter_.excluded)},
         {"-a,--all", "", "Also the plain getters that succeeded, such as cudaGetDevice.", Set(filter_.getters)},
         {"--around", "N", "Only the calls around the report's Nth finding.",
          [this](const std::string& n) { finding_ = ParseNumber(n, 1); }},
         {"-C,--context", "N", "With --around: this many calls on each side; 10 unless given.",
          [this](const std::string& n) { filter_.context = ParseNumber(n); }},
         {"--failed,--failures", "", "Only calls that failed or never returned.", Set(filter_.failed)},
         {"-n,--last", "N", "Only the last N matching calls of each process.",
          [this](const std::string& n) { filter_.last = ParseNumber(n, 1); }},
         {"--stacks", "", "Show each call's stack.", Set(stacks_)}},
        {{"See what led up to a crash", "culprit log trace --last 20"},
         {"See the calls around the first finding", "culprit log trace --around 1"},
         {"Follow the copies on one stream", "culprit log trace --api 'cudaMemcpy*' --stream 2"}}};
    rule_options_.AddSettingsOptions(usage.options);
    usage.options.push_back(debug_log().Describe());
    return usage;
  }

  int Run(const std::vector<std::string>& operands) override {
    const AnalysisOptions options = rule_options_.Resolve().analysis;
    if (finding_ != 0) filter_.around = FindMiddle(Analyze(ExpandSuites(operands), options));
    Page page(std::cout, ScreenOf(STDOUT_FILENO));
    CallLog log(page, filter_, stacks_);
    const Report report = Worded(Analyze(ExpandSuites(operands), options, &log));
    const uint64_t written = log.Finish();
    std::cout.flush();
    for (const std::string& caveat : Texts(report.caveats)) LogNotice("incomplete: " + caveat);
    if (std::ranges::count(report.remarks, Remark::Type::kStoredFindings, &Remark::type) != 0) {
      LogNotice("the oldest calls were dropped to stay within --max-size");
    }
    if (log.lacks_getters()) LogNotice("most getters that succeeded were not recorded; run with --all-calls for those");
    if (written == 0 && report.saw_cuda()) LogNotice("no call passes the filters");
    return 0;
  }

 private:
  [[nodiscard]] LogFilter::Middle FindMiddle(const Report& report) const {
    if (filter_.last) throw Problem("--around and --last exclude each other");
    if (finding_ > report.findings.size())
      throw Problem(
          Format("there is no finding {}: the report has {}, with its notes", finding_, report.findings.size()));
    return {report.findings[finding_ - 1].process, report.findings[finding_ - 1].call};
  }

  LogFilter filter_;
  uint64_t finding_ = 0;
  RuleOptions rule_options_;
  bool stacks_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeLogCommand() { return std::make_unique<LogCommand>(); }

}  // namespace culprit
