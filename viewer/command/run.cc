// culprit run
#include "shim/protocol/run.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iostream>

#include "collector/launch/launch.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "viewer/command/command.h"
#include "viewer/command/review.h"
#include "viewer/gate/suite.h"
#include "viewer/input/save_file.h"
#include "viewer/input/values.h"
#include "viewer/render/text/finding_text.h"
#include "viewer/terminal/diagnostics.h"
#include "viewer/terminal/printable.h"
#include "viewer/terminal/progress.h"
#include "viewer/wording/report_words.h"

namespace culprit {
namespace {

constexpr uint32_t kLightMarkerInterval = 16;
constexpr uint64_t kDefaultChildrenTimeoutNs = 10'000'000'000;

// Tells apart the files of launchers that share a trace folder, as the ranks of a job do.
std::string LauncherSuffix() {
  const bool shared = protocol::JobRank() || !protocol::Variable(protocol::kRunIdVariable).empty();
  return shared ? Format("-{}-{}", protocol::HostName(), getpid()) : "";
}

// gtest_discover_tests lists the tests through the command with which it will run them, while the project builds.
[[noreturn]] void RunUntraced(std::vector<std::string> program) {
  std::vector<char*> words;
  words.reserve(program.size() + 1);
  for (std::string& word : program) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  throw Problem(Format("cannot run {}: {}", program.front(), SystemError(errno)));
}

// Names the test even where no frame of its body is on the stack, as in a fixture's SetUp.
std::string SelectedGoogleTest(const std::vector<std::string>& program) {
  constexpr std::string_view kFilter = "--gtest_filter=";
  const auto filter = std::ranges::find_if(program, [&](const std::string& word) { return word.starts_with(kFilter); });
  const bool one = filter != program.end() && filter->find_first_of("*?:-", kFilter.size()) == std::string::npos;
  return one ? filter->substr(kFilter.size()) : "";
}

class RunCommand final : public Command {
 public:
  Usage Describe() override {
    Usage usage{
        "run",
        "Run a program, trace its CUDA calls, and print the findings to standard error.",
        {"PROGRAM", "Any program, script or job launcher. Its children are traced too.", 1, -1, true},
        {{"-o,--output", "TRACE",
          "The trace folder; %h is the host, %j the job, %t the time, %p the pid. Default: culprit-%t-%p.",
          Store(launch_.output)}},
        {{"Find what to fix in a program", "culprit run -- ./app input.dat"},
         {"Fail a CI job on leaked streams and events", "culprit run --fail-on leak:stream,leak:event -- ./tests"},
         {"Write files for CI as well",
          "culprit run --format sarif=culprit.sarif --format junit=culprit.xml -- pytest"},
         {"Catch a hang in any rank", "culprit run --hang-timeout 60s -- torchrun --nproc-per-node 8 train.py"}}};
    review_.AddOptions(usage.options);
    usage.options.push_back({"--suite", "FOLDER",
                             "Run one test of a suite, with its trace in this folder. It passes without using CUDA; "
                             "`culprit report FOLDER` judges the whole.",
                             Store(suite_)});
    usage.options.push_back(
        {"--test", "NAME", "The test's name, for findings that pytest or GoogleTest do not name.", Store(test_)});
    AddTracingOptions(usage.options);
    usage.options.push_back(debug_log().Describe());
    return usage;
  }

  int Run(const std::vector<std::string>& program) override {
    if (!suite_.empty() && std::ranges::count(program, "--gtest_list_tests") != 0) RunUntraced(program);
    review_.Prepare(suite_.empty() ? Scope::kRun : Scope::kTest);
    if (!suite_.empty()) {
      if (!launch_.output.empty()) throw Problem("--suite names the trace itself, so it excludes -o");
      if (test_.empty()) test_ = SelectedGoogleTest(program);
      launch_.output = JoinSuite(suite_, test_.empty() ? BaseName(program.front()) : test_);
    }
    // Beside CUPTI, or any other injected library, driver 580 writes no dump and may hide the fault altogether.
    if (launch_.gpu_dump && launch_.cupti.empty()) launch_.cupti = protocol::kCuptiOff;
    if (review_.gates() && !launch_.children_timeout_ns) launch_.children_timeout_ns = kDefaultChildrenTimeoutNs;
    launch_.command = program;
    launch_.analysis = review_.analysis();
    launch_.on_notice = LogNotice;
    launch_.on_first_fault = [this](const Report& report, const fs::path& trace) { OnFirstFault(report, trace); };
    std::optional<Progress> progress;
    launch_.on_program_end = [&progress] { progress.emplace("reading the rest of the trace"); };
    LaunchResult result = LaunchProgram(launch_);
    progress.reset();
    if (result.trace.empty()) return result.status;

    // From here on, nothing may take the place of the program's own failure.
    std::signal(SIGPIPE, SIG_IGN);
    review_.NoteProgramStatus(result.status);
    int status = kExitProblem;
    try {
      status = Conclude(std::move(result.report), result.trace);
    } catch (const std::exception& problem) {
      LogError(problem.what());
    }
    // A shell ends its loop or script only if the command has died of the signal, and not if it exits with 130.
    if (result.interrupted) std::raise(SIGINT);
    return result.status != 0 ? result.status : status;
  }

 private:
  void AddTracingOptions(std::vector<Option>& options) {
    options.insert(
        options.end(),
        {{"--hang-timeout", "TIME",
          "Report and end the program once it has waited this long for a GPU that makes no progress.",
          [this](const std::string& time) { launch_.hang_timeout_ns = ParseDuration(time, "s"); }},
         {"--wait-for-children", "TIME",
          "Wait this long for children that outlive the program: 10s where findings can fail the job, else 1s for "
          "traced ones.",
          [this](const std::string& time) { launch_.children_timeout_ns = ParseDuration(time, "s"); }},
         {"--graph-markers", "[=N]", "Mark every node (or every Nth) of captured graphs, to name the node that faults.",
          [this](const std::string& n) {
            launch_.graph_marker_interval = n.empty() ? 1 : static_cast<uint32_t>(ParseNumber(n, 1, UINT32_MAX));
          }},
         {"--gpu-dump", "",
          "At a fault, take the driver's light core dump for the device line of an unmapped access, and abort. "
          "Switches CUPTI off.",
          Set(launch_.gpu_dump)},
         {"--light", "",
          "Mark only every 16th launch: cheaper where progress words are not found, and a fault has a window of "
          "suspects.",
          [this](const std::string&) { launch_.marker_interval = kLightMarkerInterval; }},
         {"--no-markers", "",
          "Put no progress markers into streams. Suspects are then all work since the last clean sync.",
          [this](const std::string&) { launch_.marker_interval = 0; }},
         {"--no-progress-words", "",
          "Do not read the driver's undocumented progress words; put a marker behind every launch.",
          [this](const std::string&) { launch_.progress_words = false; }},
         {"--no-fault-report", "",
          "Do not read the driver's undocumented report of a fault, nor what the kernels' code tells.",
          [this](const std::string&) { launch_.fault_report = false; }},
         {"--no-tensors", "", "Do not record the blocks of PyTorch's allocator or of other pools, only their segments.",
          [this](const std::string&) { launch_.tensors = false; }},
         {"--gpu-times", "",
          "Record when kernels and copies really ran, and the GPU's idle time after each hidden sync.",
          Set(launch_.gpu_times)},
         {"--max-size", "SIZE",
          "Drop a process's oldest calls beyond this size on disk: 1GiB unless given, 0 for no limit.",
          [this](const std::string& size) { launch_.max_size = ParseSizeLimit(size, protocol::kSmallestMaxSize); }},
         {"--all-calls", "", "Record even the getters that cannot change a finding.", Set(launch_.all_calls)},
         {"--cupti", "FILE", "The CUPTI library to use, where the program has none of its own; or off.",
          Store(launch_.cupti)}});
  }

  [[nodiscard]] fs::path Stored(const fs::path& trace, std::string_view stem, const OutputFormat& format) const {
    return trace / Format("{}{}{}", stem, suffix_, format.extension);
  }

  // A server may linger after its fault, and its container may be gone by the time anybody looks.
  void OnFirstFault(const Report& facts, const fs::path& trace) const {
    constexpr size_t kLongestMessage = 300;
    const Report report = Worded(facts);
    const auto fatal = std::ranges::find_if(report.findings, &Finding::fatal);
    const Finding* first = fatal != report.findings.end() ? &*fatal : report.findings.data();
    const std::string fault = report.findings.empty() ? "the GPU faulted"
                                                      : Format("{}{}: {}", Heading(*first), Place(first->site),
                                                               Clipped(first->message, kLongestMessage));
    try {
      const Verdict verdict = review_.Judge(report);
      const std::vector<Output> outputs = ParseOutputs("text,json");
      for (const Output& output : outputs) {
        SaveFile(Stored(trace, "first-fault", *output.format), review_.Render(*output.format->make(), verdict, -1));
      }
      LogNotice(Format("{}; see {}", fault, Stored(trace, "first-fault", *outputs.front().format).string()));
    } catch (const std::exception& problem) {
      LogNotice(Format("{}; {}", fault, problem.what()));
    }
  }

  [[nodiscard]] int Conclude(Report report, const fs::path& trace) const {
    if (!test_.empty()) LabelTest(trace, test_);
    const Verdict verdict = review_.Judge(std::move(report));
    std::cerr << review_.Render(*MakeTextRenderer(), verdict, STDERR_FILENO);
    for (const Output& output : review_.outputs()) {
      const std::unique_ptr<Renderer> renderer = output.format->make();
      const fs::path file = output.file.empty() ? Stored(trace, "report", *output.format) : output.file;
      Observer* observer = renderer->Observe(verdict.report);
      SaveFile(file, review_.Render(*renderer, observer != nullptr ? review_.Examine({trace}, observer) : verdict, -1));
      if (output.file.empty()) LogNotice("wrote " + file.string());
    }
    std::cerr << review_.Adopt(verdict);
    return verdict.failed ? kExitGateFailed : 0;
  }

  Review review_;
  LaunchOptions launch_;
  std::string suite_;
  std::string test_;
  std::string suffix_ = LauncherSuffix();
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace culprit
