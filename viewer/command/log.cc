// culprit log
#include <unistd.h>

#include <iostream>
#include <optional>

#include "collector/follow/analyze.h"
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

class LogCommand final : public Command {
 public:
  Usage Describe() override {
    const auto add_apis = [this](const std::string& list) {
      for (const std::string& glob : SplitList(list)) filter_.apis.push_back(glob);
    };
    Usage usage{"log",
                "List a trace's calls, one a line: number, seconds, thread, call, result, duration and site.",
                {"TRACE", "A trace folder.", 1, 1},
                {{"-p,--process,--pid", "PIDS", "Only these processes.", AppendNumbers(filter_.pids)},
                 {"--rank", "RANKS", "Only these ranks.", AppendNumbers(filter_.ranks)},
                 {"-t,--thread", "TIDS", "Only these threads.", AppendNumbers(filter_.threads)},
                 {"-s,--stream", "NUMBERS", "Only calls on these streams, numbered as in the report.",
                  AppendNumbers(filter_.streams)},
                 {"--api", "GLOBS", "Only these functions, as in 'cudaMemcpy*,cudaFree'.", add_apis},
                 {"--kernel", "GLOB", "Only launches of this kernel. Repeat it for several.", Append(filter_.kernels)},
                 {"--failed,--failures", "", "Only calls that failed or never returned.", Set(filter_.failed)},
                 {"-n,--last", "N", "Only the last N matching calls of each process.",
                  [this](const std::string& n) { filter_.last = ParseNumber(n, 1); }},
                 {"--stacks", "", "Show each call's stack.", Set(stacks_)}},
                {{"See what led up to a crash", "culprit log trace --last 20"},
                 {"Follow the copies on one stream", "culprit log trace --api 'cudaMemcpy*' --stream 2"}}};
    rule_options_.AddSettingsOptions(usage.options);
    usage.options.push_back(debug_log().Describe());
    return usage;
  }

  int Run(const std::vector<std::string>& operands) override {
    Page page(std::cout, ScreenOf(STDOUT_FILENO));
    CallLog log(page, filter_, stacks_);
    const Report report = Worded(Analyze(ExpandSuites(operands), rule_options_.Resolve().analysis, &log));
    const uint64_t written = log.Finish();
    std::cout.flush();
    for (const std::string& caveat : Texts(report.caveats)) LogNotice("incomplete: " + caveat);
    if (std::ranges::count(report.remarks, Remark::Type::kStoredFindings, &Remark::type) != 0) {
      LogNotice("the oldest calls were dropped to stay within --max-size");
    }
    if (written == 0 && report.saw_cuda()) LogNotice("no call passes the filters");
    return 0;
  }

 private:
  LogFilter filter_;
  RuleOptions rule_options_;
  bool stacks_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeLogCommand() { return std::make_unique<LogCommand>(); }

}  // namespace culprit
