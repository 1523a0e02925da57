// The work that killed a context.
#include <algorithm>

#include "collector/checks/check.h"
#include "collector/evidence/fault.h"
#include "collector/evidence/test_names.h"
#include "collector/report/text.h"
#include "collector/symbols/elf_file.h"

namespace culprit {
namespace {

// Other threads' calls that overlap the first failure are still to be read. By this many calls they have been.
constexpr uint64_t kCallsToSettle = 1000;

class DeviceFaults : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (protocol::IsSticky(call.fields.result())) OnFailure(call);
    for (Fault& fault : faults_) {
      if (call.number > fault.first_call + kCallsToSettle) Settle(fault);
      fault.over = fault.over || (call.fields.has_destroyed_context() &&
                                  model_.state.DeviceOf(call.fields.destroyed_context()) == fault.device);
    }
  }

  void BeforeReset() override {
    for (Fault& fault : faults_) Settle(fault);
  }

  [[nodiscard]] EndCause ExplainEnd(const Outcome& outcome) const override {
    return !faults_.empty() || outcome.dump ? EndCause::kDeviceFault : EndCause::kNone;
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    std::vector<Fault> faults = faults_;
    if (faults.empty() && outcome.dump) faults.emplace_back();
    if (faults.empty()) return;
    // The trace has the first assertion's text. Beside a GPU dump its error can turn into a launch failure.
    for (const uint32_t code : {uint32_t{protocol::kAssert}, uint32_t{protocol::kLaunchFailure}, 0U}) {
      const auto asserted = std::ranges::find(faults, code, [](const Fault& f) { return f.evidence.code(); });
      if (asserted == faults.end()) continue;
      asserted->evidence.assertion = model_.definitions.device_assert;
      break;
    }
    faults.front().evidence.dump = outcome.dump;
    for (Fault& fault : faults) {
      FaultSuspects& suspects = Settle(fault);
      if (!outcome.complete) suspects.doubts.push_back(fact::Fault::INCOMPLETE_TRACE);
      Narrow(model_, fault.evidence, suspects);
      report.findings.push_back(Describe(fault, suspects, outcome));
    }
  }

 private:
  struct Fault {
    FaultEvidence evidence;
    uint32_t device = 0;
    uint64_t first_call = 0;
    uint64_t later = 0;  // calls that failed for the same reason
    TestNames later_tests;
    bool over = false;  // its context is gone
    std::optional<FaultSuspects> suspects;
  };

  FaultSuspects& Settle(Fault& fault) const {
    if (!fault.suspects) fault.suspects = GatherSuspects(model_, fault.evidence);
    return *fault.suspects;
  }

  [[nodiscard]] bool HasUnfinishedWork(uint32_t device) const {
    return std::ranges::any_of(model_.state.progress().BusyStreams(), [&](const Stream* stream) {
      return model_.state.DeviceOf(stream->context) == device &&
             !model_.state.progress().AllUnfinished(*stream).running.empty();
    });
  }

  void OnFailure(const Call& call) {
    const uint32_t context = model_.state.ContextOf(call);
    const uint32_t device = model_.state.DeviceOf(context);
    auto known =
        std::ranges::find_if(faults_, [&](const Fault& f) { return !f.over && (f.device == device || context == 0); });
    // A device with nothing in flight only repeats another's error.
    if (known == faults_.end() && !faults_.empty() && !faults_.back().over && !HasUnfinishedWork(device))
      known = faults_.end() - 1;
    if (known != faults_.end()) {
      ++known->later;
      known->later_tests.Add(model_.sites.Of(call));
      return;
    }
    FaultEvidence& evidence = faults_.emplace_back(Fault{.device = device, .first_call = call.number}).evidence;
    if (context != 0) evidence.device = device;
    evidence.time = call.exited;
    Work& report = evidence.report.emplace();
    report.Describe(call);
    report.stream = call.fields.stream();
    if (call.fields.has_after()) evidence.sample = call.fields.after();
  }

  [[nodiscard]] Finding Describe(const Fault& fault, const FaultSuspects& suspects, const Outcome& outcome) const {
    const FaultEvidence& evidence = fault.evidence;
    Finding finding{Kind::kDeviceFault, Severity::kError};
    if (!suspects.list.empty()) {
      finding = suspects.Accuse(model_, Kind::kDeviceFault);
    } else if (evidence.report) {
      finding = Blame(model_, Kind::kDeviceFault, Severity::kError, evidence.report->call);
    }
    finding.exact = suspects.list.size() == 1 && suspects.doubts.empty() && evidence.Halted();
    finding.fatal = true;

    fact::Fault& facts = *finding.facts.mutable_fault();
    *facts.mutable_suspects() = suspects.Facts(model_);
    facts.set_code(evidence.code());
    facts.mutable_proofs()->Add(suspects.proofs.begin(), suspects.proofs.end());
    facts.mutable_doubts()->Add(suspects.doubts.begin(), suspects.doubts.end());
    facts.set_assertion(evidence.assertion.substr(0, evidence.assertion.find('\n')));
    facts.set_unmarked_graph(facts.suspects().first_in_replay() && !suspects.list.front().marked);
    facts.set_sparse_markers(model_.definitions.sources.marker_interval() != 1);
    const auto& command = model_.definitions.process.command();
    if (!command.empty()) facts.set_program(command[0]);
    facts.set_program_has_arguments(command.size() > 1);
    if (evidence.dump) AddDump(*evidence.dump, !evidence.report, finding);
    if (!evidence.report) return finding;

    for (const CallRef& copy : suspects.pageable_copies) {
      *facts.add_pageable_copies() = Mention(model_, copy);
      finding.related.push_back(Relate(model_, Role::kPageableCopy, copy));
    }
    // Among several suspects a stale pointer may be one that its kernel never followed.
    if (suspects.list.size() == 1) AddDangling(suspects.list.front(), evidence.report->result, finding);
    finding.facts.set_seen_ns(EpochNs(model_, evidence.time));
    AddReport(fault, *evidence.report, finding);
    for (const pb::Health& health : outcome.notes.health()) {
      if (IsOfDevice(health, evidence)) *facts.add_health() = health;
    }
    return finding;
  }

  void AddDump(const DumpedFault& dump, bool alone, Finding& finding) const {
    Frame& site = finding.device_site.emplace(dump.where).site;
    model_.sites.AddSource(site);
    finding.facts.mutable_fault()->set_dumped(true);
    finding.facts.mutable_fault()->set_dump_exception(dump.exception);
    if (alone && !dump.kernel.empty()) finding.kernel = Demangle(dump.kernel);
    if (finding.call != 0) return;
    finding.site = site;
    finding.site_key = Place(site);
  }

  void AddDangling(const Suspect& first, uint32_t code, Finding& finding) const {
    const auto& dangling = first.pointers.dangling;
    if (!dangling || (code != protocol::kIllegalAddress && code != protocol::kLaunchFailure)) return;
    finding.kind = Kind::kUseAfterRelease;
    finding.resource = ResourceName(dangling->resource);
    finding.facts.mutable_fault()->set_used_released_memory(true);
    finding.related.push_back(Relate(model_, Role::kReleased, dangling->release));
    finding.related.push_back(Relate(model_, Role::kAllocated, dangling->creation));
  }

  void AddReport(const Fault& fault, const Work& report, Finding& finding) const {
    finding.error = ErrorName(report.result, false);
    finding.related.insert(finding.related.begin(), Relate(model_, Role::kSeenAt, report.call));
    fact::Fault& facts = *finding.facts.mutable_fault();
    *facts.mutable_seen_by() = Mention(model_, report.call);
    facts.set_seen_by_other(report.call.number != finding.call);
    facts.set_later_failures(fault.later);
    facts.set_other_tests(static_cast<uint64_t>(std::ranges::count_if(fault.later_tests.list(), [&](const auto& test) {
      return finding.tests.empty() || test != finding.tests.front();
    })));
  }

  [[nodiscard]] bool IsOfDevice(const pb::Health& health, const FaultEvidence& evidence) const {
    return std::ranges::any_of(model_.definitions.contexts, [&](const auto& entry) {
      const pb::Device& device = entry.second.device();
      return device.pci_bus_id() == health.pci_bus_id() &&
             evidence.device.value_or(device.ordinal()) == device.ordinal();
    });
  }

  std::vector<Fault> faults_;
};

}  // namespace

std::unique_ptr<Check> CheckDeviceFaults(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<DeviceFaults>(model, options);
}

}  // namespace culprit
