// The work that killed a context.
#include <algorithm>
#include <map>

#include "collector/checks/describe.h"
#include "collector/checks/dumped_fault.h"
#include "collector/checks/error_advice.h"
#include "collector/checks/line_up.h"
#include "collector/report/wording.h"

namespace culprit {
namespace {

// Other threads' calls that overlap the first failure are still to be read. By this many calls they have been.
constexpr uint64_t kCallsToSettle = 1000;

// The function in "FILE:LINE: FUNCTION: block: [..], thread: [..] Assertion `..` failed."
std::string AssertingFunction(const std::string& text) {
  const size_t end = text.find(": block: [");
  const size_t start = text.find(": ");
  return end == std::string::npos || start >= end ? "" : text.substr(start + 2, end - start - 2);
}

class DeviceFaults : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    const uint32_t result = call.fields.result();
    if (call.op() == pb::OP_OTHER && result == 0 && call.fields.has_context()) {
      peer_access_ = peer_access_ || call.api->name().ends_with("EnablePeerAccess");
    }
    if (protocol::IsSticky(result)) OnFailure(call);
    for (Fault& fault : faults_) {
      if (!fault.line_up && call.number > fault.seen.call.number + kCallsToSettle) fault.line_up = TakeLineUp(fault);
      fault.over = fault.over || (call.fields.has_destroyed_context() &&
                                  scene_.state.DeviceOf(call.fields.destroyed_context()) == fault.device);
    }
  }

  void BeforeReset() override {
    for (Fault& fault : faults_) {
      if (!fault.line_up) fault.line_up = TakeLineUp(fault);
    }
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    const std::optional<DumpedFault> dump = ReadGpuDump(outcome.gpu_dump);
    for (const Fault& fault : faults_) {
      // The assertion's text and the dump belong to the process's first fault.
      const bool first = &fault == &faults_.front();
      report.findings.push_back(Describe(fault, outcome, first, first && dump ? &*dump : nullptr));
    }
    if (faults_.empty() && dump) report.findings.push_back(DescribeDumpedFault(scene_, *dump, outcome));
  }

 private:
  struct Lined : LineUp {
    bool doubt = false;
    bool unseen = false;
  };

  struct Fault {
    Work seen;
    uint64_t until = 0;
    uint32_t device = 0;
    bool everywhere = false;  // the device is not known
    std::map<uint32_t, uint64_t> graph_progress;
    bool graph_progress_known = false;
    uint64_t later = 0;
    std::vector<std::string> later_tests;
    bool over = false;
    std::optional<Lined> line_up;
  };

  [[nodiscard]] bool HasUnfinishedWork(uint32_t device) const {
    return std::ranges::any_of(scene_.state.streams().active(), [&](const Stream* stream) {
      bool found = false;
      if (scene_.state.DeviceOf(stream->context) == device)
        stream->work.ForEach(stream->done, UINT64_MAX, [&](const Work&) { found = true; });
      return found;
    });
  }

  void OnFailure(const Call& call) {
    const uint32_t context = scene_.state.ContextOf(call);
    const uint32_t device = scene_.state.DeviceOf(context);
    auto known =
        std::ranges::find_if(faults_, [&](const Fault& f) { return !f.over && (f.device == device || context == 0); });
    // A device with nothing in flight only repeats another's error.
    if (known == faults_.end() && !faults_.empty() && !faults_.back().over && !HasUnfinishedWork(device))
      known = faults_.end() - 1;
    if (known != faults_.end()) {
      ++known->later;
      AddTest(scene_.sites.Of(call), known->later_tests);
      return;
    }
    Fault& fault = faults_.emplace_back(Fault{.until = call.exited, .device = device, .everywhere = context == 0});
    fault.seen.Describe(call);
    fault.seen.stream = call.fields.stream();
    const pb::Sample& sample = call.fields.after();
    fault.graph_progress_known = call.fields.has_after() && !sample.partial();
    for (int i = 0; i < std::min(sample.stream_size(), sample.done_size()); ++i)
      fault.graph_progress[sample.stream(i)] = sample.done(i);
  }

  // Where launches block, the guilty one returns the error itself, and so does any that ran beside it.
  static void AddFailedLaunches(const Fault& fault, Frontier& frontier) {
    const WorkQueue& queue = frontier.stream->work;
    for (uint64_t ticket = queue.first(); ticket < queue.end(); ++ticket) {
      const Work& work = *queue.Find(ticket);
      if (work.call.api != nullptr && work.RunsCode() && protocol::IsSticky(work.result) &&
          work.call.entered <= fault.until) {
        frontier.running.push_back(&work);
      }
    }
  }

  [[nodiscard]] Lined TakeLineUp(const Fault& fault) const {
    const Streams& streams = scene_.state.streams();
    const Progress progress = [&](uint32_t id) {
      return streams.Find(id) != nullptr ? streams.Find(id)->done : UINT64_MAX;
    };
    Progress in_graphs;
    if (fault.graph_progress_known) {
      in_graphs = [&](uint32_t id) { return fault.graph_progress.contains(id) ? fault.graph_progress.at(id) : 0; };
    }
    std::vector<const Stream*> active(streams.active().begin(), streams.active().end());
    std::ranges::sort(active, {}, &Stream::id);
    Lined here;
    Lined elsewhere;
    for (const Stream* stream : active) {
      const bool same_device = fault.everywhere || scene_.state.DeviceOf(stream->context) == fault.device;
      Frontier frontier = FindFrontier(*stream, progress, fault.until);
      if (scene_.definitions.sources.launch_blocking()) AddFailedLaunches(fault, frontier);
      (same_device ? here : elsewhere).Add(scene_, frontier, in_graphs);
    }
    here.doubt = peer_access_ && !elsewhere.suspects.empty();
    elsewhere.doubt = true;
    here.unseen = std::ranges::any_of(fault.graph_progress, [&](const auto& entry) {
      const Stream* stream = streams.Find(entry.first);
      return scene_.definitions.Stream(entry.first).kind() != pb::STREAM_KIND_CAPTURE &&
             (stream == nullptr || stream->tickets == 0 || stream->done + 1 < stream->work.first());
    });
    if (!here.suspects.empty()) return here;
    if (!elsewhere.suspects.empty()) return elsewhere;
    // With nothing else in flight it was the call's own work.
    const Work& seen = fault.seen;
    if (seen.call.op() >= pb::OP_LAUNCH && seen.call.op() <= pb::OP_GRAPH_LAUNCH) {
      here.suspects.push_back({seen, std::nullopt, false, JudgePointers(scene_, seen, seen.call)});
    }
    return here;
  }

  // Only proof removes a suspect. Odd pointers merely move one to the front.
  void Narrow(LineUp& line_up, uint32_t code, const std::string& assertion, const DumpedFault* dump,
              std::vector<std::string>& how) const {
    const auto may_be = [&](const Suspect& suspect, auto matches) {
      const Work& work = suspect.work;
      return work.kernel != 0 ? matches(work) : work.call.op() != pb::OP_COPY && work.call.op() != pb::OP_MEMSET;
    };
    const auto narrow = [&](auto matches, std::string_view reason) {
      const bool named = std::ranges::any_of(line_up.suspects,
                                             [&](const Suspect& s) { return s.work.kernel != 0 && matches(s.work); });
      if (named && line_up.Narrow([&](const Suspect& s) { return may_be(s, matches); })) how.emplace_back(reason);
    };
    if (code != protocol::kIllegalAddress && code != protocol::kLaunchFailure && !BlamesHardware(code)) {
      narrow([](const Work&) { return true; }, "only a kernel can cause this error, which clears the copies in flight");
    }
    if (const std::string function = BareName(AssertingFunction(assertion)); !function.empty()) {
      narrow([&](const Work& work) { return BareName(KernelName(scene_, work.kernel)) == function; },
             "the assertion names this kernel, which clears the others in flight");
    }
    if (dump != nullptr && !dump->kernel.empty()) {
      narrow([&](const Work& work) { return scene_.definitions.Kernel(work.kernel).name() == dump->kernel; },
             "the GPU dump names this kernel, which clears the others in flight");
    }
    if (dump != nullptr && dump->grid_shape) {
      narrow([&](const Work& work) { return HasDumpedShape(work, *dump); },
             "the GPU dump gives this launch configuration");
    }
    std::ranges::stable_sort(line_up.suspects, std::greater(),
                             [](const Suspect& s) { return std::pair(s.pointers.suspicion, s.work.RunsCode()); });
  }

  [[nodiscard]] Finding Describe(const Fault& fault, const Outcome& outcome, bool first,
                                 const DumpedFault* dump) const {
    const uint32_t code = fault.seen.result;
    const std::string assertion = first ? scene_.definitions.device_assert : "";
    Lined line_up = fault.line_up ? *fault.line_up : TakeLineUp(fault);
    std::vector<std::string> how;
    Narrow(line_up, code, assertion, dump, how);

    Finding finding{Kind::kDeviceFault, Severity::kError};
    const std::string_view deed = FaultWords(assertion.empty() ? code : protocol::kAssert);
    if (line_up.suspects.empty()) {
      finding = Blame(scene_, Kind::kDeviceFault, Severity::kError, fault.seen.call);
      finding.exact = false;
      finding.message = Format("GPU work that the trace does not show {} and killed the context", deed);
    } else {
      finding = line_up.Accuse(scene_, Kind::kDeviceFault);
      finding.message = Format("{} {} and killed the context", line_up.Subject(scene_), deed);
      AddDangling(line_up, code, finding);
    }
    finding.evidence.insert(finding.evidence.end(), how.begin(), how.end());
    const auto doubt = [&](bool applies, std::string_view reason) {
      if (!applies) return;
      finding.exact = false;
      finding.evidence.emplace_back(reason);
    };
    doubt(line_up.doubt, "work on another GPU was in flight too, and may have reached this one");
    doubt(line_up.unseen, "work from before the oldest call that was kept had not finished either");
    doubt(!outcome.complete, "the trace is incomplete, so the true cause may be missing from it");
    doubt(BlamesHardware(code), "the work only happened to be running");
    if (!assertion.empty()) finding.evidence.push_back(assertion.substr(0, assertion.find('\n')));
    if (dump != nullptr) scene_.sites.AddSource(finding.device_site.emplace(dump->where).site);
    if (dump != nullptr && !dump->exception.empty())
      finding.evidence.push_back("the GPU dump says: " + dump->exception);
    AddWitness(fault, finding);
    for (const pb::Health& health : outcome.notes.health()) {
      if (IsOfDevice(health, fault)) ExplainHealth(health, finding);
    }
    if (finding.advice.empty())
      finding.advice = Advice(line_up, assertion.empty() ? code : protocol::kAssert, finding, dump != nullptr);
    finding.fatal = true;
    return finding;
  }

  void AddDangling(const LineUp& line_up, uint32_t code, Finding& finding) const {
    const auto& dangling = line_up.suspects.front().pointers.dangling;
    if (!dangling || (code != protocol::kIllegalAddress && code != protocol::kLaunchFailure)) return;
    finding.kind = Kind::kUseAfterRelease;
    finding.resource = ResourceName(dangling->resource);
    finding.message = Format("{} used memory that had been released, and the context was killed",
                             WorkName(scene_, line_up.suspects.front().work));
    finding.related.push_back(Relate(scene_, "released", dangling->release));
    finding.related.push_back(Relate(scene_, "allocated", dangling->creation));
    finding.advice = "keep the memory until all work and all graphs that use it are done";
  }

  void AddWitness(const Fault& fault, Finding& finding) const {
    const CallRef& seen = fault.seen.call;
    finding.error = ErrorName(fault.seen.result, false);
    std::string line =
        Format("first seen by {}{}", CallAt(scene_, seen), seen.number != finding.call ? ", which is innocent" : "");
    if (fault.later != 0) line += Format("; {} failed for the same reason", Count(fault.later, "later call"));
    finding.evidence.push_back(line);
    finding.related.insert(finding.related.begin(), Relate(scene_, "seen-at", seen));
    const auto others = std::ranges::count_if(
        fault.later_tests, [&](const auto& test) { return finding.tests.empty() || test != finding.tests.front(); });
    if (others != 0)
      finding.evidence.push_back(
          Format("{} only met the dead context", Count(static_cast<uint64_t>(others), "other test")));
  }

  [[nodiscard]] bool IsOfDevice(const pb::Health& health, const Fault& fault) const {
    return std::ranges::any_of(scene_.definitions.contexts, [&](const auto& entry) {
      const pb::Device& device = entry.second.device();
      return device.pci_bus_id() == health.pci_bus_id() && (fault.everywhere || device.ordinal() == fault.device);
    });
  }

  [[nodiscard]] std::string Advice(const LineUp& line_up, uint32_t code, const Finding& finding, bool dumped) const {
    const auto& suspects = line_up.suspects;
    if (suspects.size() <= 1 || BlamesHardware(code)) return FaultAdvice(scene_, code, finding.kernel);
    if (suspects.front().replay && !suspects.front().marked)
      return "run again with --graph-markers to learn which node it was";
    if (scene_.definitions.sources.marker_interval() != 1)
      return "run again with a marker after every launch, as by default, for fewer suspects";
    return dumped ? FaultAdvice(scene_, code, "") : "run again with --gpu-dump to tell the suspects apart";
  }

  std::vector<Fault> faults_;
  bool peer_access_ = false;
};

}  // namespace

std::unique_ptr<Check> CheckDeviceFaults(const Scene& scene) { return std::make_unique<DeviceFaults>(scene); }

}  // namespace culprit
