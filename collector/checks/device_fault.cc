// The work that killed a context.
#include <algorithm>

#include "collector/checks/check.h"
#include "collector/evidence/driver_report.h"
#include "collector/evidence/fault.h"
#include "collector/evidence/null_allocations.h"
#include "collector/evidence/short_pointers.h"
#include "collector/evidence/test_names.h"
#include "collector/report/text.h"

namespace culprit {
namespace {

// Other threads' calls that overlap the first failure are still to be read. By this many calls they have been.
constexpr uint64_t kCallsToSettle = 1000;
// The driver asks for the SMs' states in several calls, one right after the other.
constexpr uint64_t kOneReportNs = 50'000'000;

class DeviceFaults : public Check {
 public:
  using Check::Check;

  void OnExit(const Call& call) override {
    if (protocol::IsSticky(call.fields.result())) OnFailure(call);
    null_allocations_.OnExit(model_, call);
    const bool destroys = call.fields.has_destroyed_context();
    if (destroys && before_reset_ && before_reset_->evidence.time <= call.exited && !Explained())
      faults_.push_back(*std::exchange(before_reset_, std::nullopt));
    for (Fault& fault : faults_) {
      if (call.number > fault.first_call + kCallsToSettle) Settle(fault);
      if (fault.over || !destroys) continue;
      const uint32_t device = model_.state.DeviceOf(call.fields.destroyed_context());
      if (device != (fault.evidence.report ? fault.device : fault.evidence.device.value_or(device))) continue;
      fault.over = true;
      reports_after_ = call.exited;
    }
  }

  void BeforeReset() override {
    for (Fault& fault : faults_) Settle(fault);
    before_reset_ = Unreported();
    if (before_reset_) Settle(*before_reset_);
  }

  [[nodiscard]] EndCause ExplainEnd(const Outcome& outcome) const override {
    return !faults_.empty() || outcome.dump || Unreported() ? EndCause::kDeviceFault : EndCause::kNone;
  }

  void Conclude(const Outcome& outcome, Report& report) const override {
    std::vector<Fault> faults = faults_;
    if (std::optional<Fault> unreported = Unreported()) faults.push_back(std::move(*unreported));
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

  [[nodiscard]] bool Explained() const { return !std::ranges::all_of(faults_, &Fault::over); }

  // A fault of which the driver has learnt, and no call has told the program.
  [[nodiscard]] std::optional<Fault> Unreported() const {
    const auto& reports = model_.definitions.fault_reports;
    const auto first = std::ranges::find_if(reports, [&](const auto& each) { return each.time_ns() > reports_after_; });
    if (first == reports.end() || Explained()) return std::nullopt;
    Fault fault;
    fault.evidence.time = first->time_ns();
    fault.evidence.driver =
        ReportBetween(model_.definitions, reports_after_, first->time_ns() + kOneReportNs).value_or(*first);
    if (first->has_context()) fault.evidence.device = model_.state.DeviceOf(first->context());
    return fault;
  }

  // With several GPUs, the report that came last before a failure may be of another one's fault.
  [[nodiscard]] bool Fits(const pb::FaultReport& report, const FaultEvidence& evidence) const {
    if (HasOnlyCause(report)) return evidence.code() == protocol::kLaunchFailure;
    if (report.has_context() && evidence.device) return model_.state.DeviceOf(report.context()) == *evidence.device;
    return evidence.code() != protocol::kAssert && (report.has_pc() || evidence.code() == protocol::kIllegalAddress);
  }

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
      known->later_tests.Add(call, model_.sites);
      return;
    }
    FaultEvidence& evidence = faults_.emplace_back(Fault{.device = device, .first_call = call.number}).evidence;
    if (context != 0) evidence.device = device;
    evidence.time = call.exited;
    Work& report = evidence.report.emplace();
    report.Describe(call);
    report.stream = call.fields.stream();
    if (call.fields.has_after()) evidence.sample = call.fields.after();
    evidence.driver = ReportBetween(model_.definitions, std::exchange(reports_after_, call.exited), call.exited);
    if (evidence.driver && !Fits(*evidence.driver, evidence)) evidence.driver.reset();
  }

  [[nodiscard]] Finding Describe(const Fault& fault, FaultSuspects& suspects, const Outcome& outcome) const {
    const FaultEvidence& evidence = fault.evidence;
    const bool first_leads = suspects.singled_out;
    // The mistake is then the replay's, which came after the release.
    const std::optional<Released> released = ReleasedMemoryUsed(evidence, suspects);
    if (released) suspects.singled_out = false;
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
    facts.set_outside_assertion(suspects.Count(&Suspect::outside_assertion));
    facts.set_without_cause(suspects.Count(&Suspect::without_cause));
    facts.set_namesakes(suspects.Count(&Suspect::namesake));
    facts.set_first_leads(first_leads);
    facts.set_gpu_launches(suspects.Count(&Suspect::launches) != 0);
    if (suspects.forgotten_memory) facts.set_reuses_beyond(Lifetimes::kMaxDisplaced);
    facts.set_unmarked_graph(std::ranges::any_of(suspects.Leaders(), &Suspect::lacks_markers));
    facts.set_sparse_markers(model_.definitions.sources.marker_interval() != 1);
    const auto& command = model_.definitions.process.command();
    if (!command.empty()) facts.set_program(command[0]);
    facts.set_program_has_arguments(command.size() > 1);
    facts.set_suspects_differ(std::ranges::any_of(suspects.Leaders(), [&](const Suspect& other) {
      const Work& first = suspects.list.front().work;
      return other.work.kernel != first.kernel || other.work.shape != first.shape;
    }));
    if (evidence.driver && suspects.access)
      AddDriverReport(*evidence.driver, *suspects.access, released.has_value(), finding);
    if (!suspects.list.empty() && suspects.list.front().current_arguments)
      AddArguments(suspects.list.front().work, suspects.Tied() > 1, facts);
    const auto all_leaders = [&](auto is) {
      return !suspects.list.empty() &&
             std::ranges::all_of(suspects.Leaders(), [&](const Suspect& leader) { return is(model_, leader.work); });
    };
    facts.set_prebuilt(all_leaders(IsPrebuilt));
    facts.set_generated(all_leaders(IsGenerated));
    if (const auto& neighbour = suspects.neighbour) {
      *facts.mutable_neighbour() = Mention(model_, *neighbour);
      finding.related.push_back(Relate(model_, Role::kNeighbour, neighbour->call, neighbour->kernel));
    }
    facts.set_pytorch(model_.definitions.sources.has_tensors());
    if (MayFollowNull(evidence, suspects)) null_allocations_.AddTo(model_, evidence.time, finding);
    if (evidence.dump) AddDump(*evidence.dump, !evidence.report, suspects.dumped_transfer, finding);
    if (finding.device_site && !suspects.list.empty())
      facts.set_cached_file(model_.sites.MoveToOriginal(finding.device_site->site, suspects.list.front().work.call));
    if (released) AddRelease(*released, finding);
    if (outcome.complete && MayFollowFromData(facts)) suspects.NameRace(model_, finding, facts);
    if (!evidence.report) return finding;

    for (const CallRef& copy : suspects.pageable_copies) {
      *facts.add_pageable_copies() = Mention(model_, copy);
      finding.related.push_back(Relate(model_, Role::kPageableCopy, copy));
    }
    finding.facts.set_seen_ns(EpochNs(model_, evidence.time));
    AddReport(fault, *evidence.report, finding);
    for (const pb::Health& health : outcome.notes.health()) {
      if (IsOfDevice(health, evidence)) *facts.add_health() = health;
    }
    return finding;
  }

  // A library may know that its kernel has no use for the last parameters.
  void AddArguments(const Work& leader, bool has_equals, fact::Fault& facts) const {
    if (facts.has_access()) AddUntypedArguments(model_, leader, has_equals, *facts.mutable_access());
    if (leader.missing_bytes != 0 && !has_equals && IsOwnKernel(model_, leader))
      facts.set_missing_bytes(leader.missing_bytes);
  }

  void AddDump(const DumpedFault& dump, bool alone, bool of_transfer, Finding& finding) const {
    fact::Fault& facts = *finding.facts.mutable_fault();
    facts.set_dumped(true);
    facts.set_dump_exception(dump.exception);
    facts.set_dumped_in_cluster(dump.in_cluster);
    if (of_transfer) facts.set_drivers_kernel(dump.kernel);
    if (of_transfer && finding.call != 0) return;
    Frame& site = finding.device_site.emplace(dump.where).site;
    model_.sites.AddSource(site);
    if (dump.trap) facts.mutable_access()->set_cause(fact::BadAccess::TRAP);
    if (alone && !dump.kernel.empty()) NameKernel(dump.kernel, finding);
    if (finding.call != 0) return;
    finding.site = site;
    finding.site_key = Place(site);
  }

  void AddDriverReport(const pb::FaultReport& report, const Nearness& place, bool has_release, Finding& finding) const {
    constexpr std::array<std::string_view, fact::BadAccess::Kind_ARRAYSIZE> kAccesses = {"", "read", "write", "atomic"};
    fact::Fault& facts = *finding.facts.mutable_fault();
    *facts.mutable_access() = place.access;
    facts.set_lines_dropped(report.image_dropped());
    finding.access = kAccesses[place.access.kind()];
    if (place.access.has_address()) finding.address = place.access.address();
    if (place.memory && !has_release) {
      if (place.access.memory().has_release())
        finding.related.push_back(Relate(model_, Role::kReleased, place.memory->release));
      finding.related.push_back(Relate(model_, Role::kAllocated, place.memory->creation));
    }
    finding.device_site = LocateInstruction(model_, report);
    if (!finding.device_site) return;
    model_.sites.AddSource(finding.device_site->site);
    if (report.kernel() != 0) NameKernel(model_, report.kernel(), finding);
  }

  // Which of a replay's nodes met the memory first does not matter. Without the address, a stale pointer among several
  // suspects may be one that its kernel never followed.
  static std::optional<Released> ReleasedMemoryUsed(const FaultEvidence& evidence, const FaultSuspects& suspects) {
    if (suspects.list.empty() || !suspects.FromOneCall(suspects.Tied())) return std::nullopt;
    if (suspects.access) {
      const fact::BadAccess& access = suspects.access->access;
      const bool used = (suspects.singled_out || access.has_pointer()) && access.place() == fact::BadAccess::RELEASED;
      return used ? suspects.access->memory : std::nullopt;
    }
    const PointerVerdict& first = suspects.list.front().pointers;
    const bool used = suspects.list.size() == 1 || first.suspicion == PointerVerdict::kCopiesReleased;
    return evidence.MayBeBadAddress() && used ? first.dangling : std::nullopt;
  }

  static bool MayFollowNull(const FaultEvidence& evidence, const FaultSuspects& suspects) {
    if (suspects.access) {
      const fact::BadAccess& access = suspects.access->access;
      return IsThroughNull(access) || (access.place() == fact::BadAccess::SHORT_POINTER && !access.has_memory());
    }
    return evidence.MayBeBadAddress() && !suspects.list.empty() &&
           suspects.list.front().pointers.suspicion == PointerVerdict::kNull;
  }

  // Not if the launch itself explains the fault, whatever the kernel read.
  static bool MayFollowFromData(const fact::Fault& facts) {
    const fact::BadAccess& access = facts.access();
    const bool bad_argument = access.has_pointer() && !access.has_memory();
    return !BlamesHardware(facts.code()) && !ComesFromOutside(facts.code()) && !facts.used_released_memory() &&
           !facts.has_missing_bytes() && !bad_argument && !access.grid_reaches() &&
           access.denial() == fact::BadAccess::NOT_KNOWN && access.place() != fact::BadAccess::SHORT_POINTER &&
           access.place() != fact::BadAccess::NULL_OPERAND;
  }

  void AddRelease(const Released& memory, Finding& finding) const {
    finding.kind = Kind::kUseAfterRelease;
    finding.resource = ResourceName(memory.resource);
    finding.facts.mutable_fault()->set_used_released_memory(true);
    finding.related.push_back(Relate(model_, Role::kReleased, memory.release));
    finding.related.push_back(Relate(model_, Role::kAllocated, memory.creation));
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

  NullAllocations null_allocations_;
  std::vector<Fault> faults_;
  std::optional<Fault> before_reset_;  // one that the driver may learn of only while it destroys the context
  uint64_t reports_after_ = 0;         // earlier ones of the driver's reports belong to `faults_`
};

}  // namespace

std::unique_ptr<Check> CheckDeviceFaults(const ProcessModel& model, const AnalysisOptions& options) {
  return std::make_unique<DeviceFaults>(model, options);
}

}  // namespace culprit
