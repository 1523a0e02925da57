// culprit memory
#include "viewer/render/memory.h"

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <sstream>
#include <thread>

#include "collector/report/text.h"
#include "viewer/command/command.h"
#include "viewer/command/rule_options.h"
#include "viewer/gate/suite.h"
#include "viewer/input/spelling.h"
#include "viewer/input/values.h"
#include "viewer/wording/report_words.h"

namespace culprit {
namespace {

class MemoryCommand final : public Command {
 public:
  Usage Describe() override {
    static constexpr std::array<std::string_view, 3> kMoments = {"peak", "end", "now"};
    static constexpr std::array<std::string_view, 2> kFormats = {"text", "json"};
    const auto choose_moment = [this](const std::string& moment) {
      view_.peak = LookUp(moment, kMoments, "moment") == 0;
      view_.last = !view_.peak;
    };
    Usage usage{"memory",
                "Show which lines hold the GPU's memory: at the peak, and at the end or now.",
                {"TRACE", "A trace folder, finished or still growing.", 1, -1},
                {{"--at",
                  "MOMENT",
                  "Show only this one: peak, or end, which for a running program is now.",
                  choose_moment,
                  {"peak", "end", "now"}},
                 {"--top", "N", "Show this many lines in each table: 10 unless given.",
                  [this](const std::string& n) { view_.lines = ParseNumber(n, 1); }},
                 {"--format",
                  "FORMAT",
                  "text, or json, which has both moments and all lines.",
                  [this](const std::string& format) { json_ = LookUp(format, kFormats, "format") == 1; },
                  {"text", "json"}},
                 {"--watch", "", "Draw it anew each second, on a terminal, until the program has ended.", Set(watch_)}},
                {{"See who held the memory at the peak", "culprit memory trace --at peak"},
                 {"Watch a program that is still running", "culprit memory trace --at now --watch"}}};
    rule_options_.AddSettingsOptions(usage.options);
    usage.options.push_back(debug_log().Describe());
    return usage;
  }

  int Run(const std::vector<std::string>& traces) override {
    const Screen screen = ScreenOf(STDOUT_FILENO);
    if (watch_ && (json_ || !screen.terminal))
      throw Problem("--watch draws text on a terminal; a script can run the command again");
    const Settings settings = rule_options_.Resolve();
    MemoryWatch watch(ExpandSuites(traces), settings.analysis);
    for (;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
      std::vector<ProcessMemory> processes = watch.Look();
      bool running = processes.empty();
      for (ProcessMemory& process : processes) {
        process.report = Worded(std::move(process.report));
        running = running || process.report.processes.front().ending == Ending::kRunning;
      }
      constexpr std::string_view kClearScreen = "\033[H\033[J";
      std::ostringstream text;
      Page page(text, screen);
      json_ ? WriteMemoryJson(processes, text) : WriteMemoryText(processes, view_, page);
      std::cout << (watch_ ? kClearScreen : "") << text.str() << std::flush;
      if (!watch_ || !running) return 0;
    }
  }

 private:
  MemoryView view_;
  RuleOptions rule_options_;
  bool json_ = false;
  bool watch_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeMemoryCommand() { return std::make_unique<MemoryCommand>(); }

}  // namespace culprit
