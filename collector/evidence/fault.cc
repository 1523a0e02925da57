#include "collector/evidence/fault.h"

#include <algorithm>
#include <functional>

#include "collector/evidence/assertion.h"
#include "collector/evidence/blame.h"
#include "collector/evidence/denial.h"
#include "collector/evidence/driver_report.h"
#include "collector/evidence/dumped_launch.h"
#include "collector/evidence/nearest.h"
#include "collector/evidence/neighbours.h"
#include "collector/evidence/null_pointers.h"
#include "collector/evidence/raced_work.h"
#include "collector/evidence/ranking.h"
#include "collector/report/text.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

// Where launches block, the guilty one returns the error itself, and so does any that ran beside it.
void AddFailedLaunches(uint64_t until, Frontier& frontier) {
  const WorkQueue& queue = frontier.stream->work;
  for (uint64_t ticket = queue.first(); ticket < queue.end(); ++ticket) {
    const Work& work = *queue.Find(ticket);
    if (work.call.api != nullptr && work.RunsCode() && protocol::IsSticky(work.result) && work.call.entered <= until) {
      frontier.running.push_back(&work);
    }
  }
}

Frontier FrontierAtFault(const ProcessModel& model, const FaultEvidence& evidence, const GpuProgress& progress,
                         const Stream& stream) {
  if (!evidence.Halted()) return GpuProgress::AllRemembered(stream);
  if (!evidence.report) return progress.AllUnfinished(stream);
  Frontier frontier = progress.FrontierOf(stream, evidence.time);
  const std::vector<const Work*> doubtful = progress.DoubtfullyFinished(stream);
  frontier.running.insert(frontier.running.begin(), doubtful.begin(), doubtful.end());
  if (model.definitions.sources.launch_blocking()) AddFailedLaunches(evidence.time, frontier);
  return frontier;
}

std::vector<const Stream*> StreamsToSearch(const Streams& streams, const GpuProgress& progress,
                                           const FaultEvidence& evidence) {
  return evidence.Halted() && !evidence.MaySeemFinished() ? progress.BusyStreams() : streams.Real();
}

// The PC counts for more than the markers. If no suspect can have run its kernel, the launches that seemed over can.
void FollowPc(const ProcessModel& model, const FaultEvidence& evidence, FaultSuspects& suspects) {
  const uint32_t kernel = evidence.driver ? evidence.driver->kernel() : 0;
  const auto fits = [&](const Suspect& s) {
    return RunsKernel(model, s.work, model.definitions.Kernel(kernel).name());
  };
  const auto may_fit = [&](const Suspect& s) {
    return (s.work.kernel == 0 || MayLaunch(model, s.work)) && s.work.nature != Nature::kTransfer;
  };
  if (kernel == 0 || std::ranges::any_of(suspects.list, fits) || std::ranges::any_of(suspects.list, may_fit)) return;
  Suspects earlier;
  for (const Stream* stream : model.state.streams().Real())
    earlier.Add(model, GpuProgress::AllRemembered(*stream), model.state.progress());
  std::erase_if(earlier.list, [&](const Suspect& s) { return !fits(s) || s.Enqueued().call.entered > evidence.time; });
  std::ranges::reverse(earlier.list);
  suspects.list = std::move(earlier.list);
  suspects.doubts.push_back(fact::Fault::SEEMED_FINISHED);
}

// Large buffers are so aligned that a wrapped index of bytes leads just where a shared or local variable can lie.
fact::BadAccess LikeliestAccess(const ProcessModel& model, const pb::FaultReport& report, const Suspects& suspects) {
  const std::optional<fact::BadAccess> stray = AsStrayAccess(report);
  const auto wraps = [&](const Suspect& s) {
    const std::vector<Nearness> all = NearnessOfPointers(model, s.work, s.Enqueued().call.entered, *stray, false);
    return std::ranges::count(all, Nearness::kWrapped, &Nearness::grade) != 0;
  };
  return stray && std::ranges::any_of(suspects.list, wraps) ? *stray : ReadAccess(report);
}

void FollowAddress(const ProcessModel& model, const FaultEvidence& evidence, FaultSuspects& suspects) {
  if (!evidence.driver) return;
  fact::BadAccess access = LikeliestAccess(model, *evidence.driver, suspects);
  suspects.access = {.access = access};
  // Shared and local memory have addresses of their own.
  if (access.cause() != fact::BadAccess::UNMAPPED &&
      (access.cause() != fact::BadAccess::MISALIGNED || !protocol::MayBeAddress(access.address())))
    return;
  suspects.access = PlaceAddress(model, access, evidence.driver->on_host());
  if (suspects.access->access.has_edge()) access.set_edge(suspects.access->access.edge());
  for (Suspect& suspect : suspects.list) {
    const uint64_t enqueued = suspect.Enqueued().call.entered;
    suspect.nearness = NearestOf(model, suspect.work, enqueued, *evidence.driver, access, *suspects.access);
    if (!model.state.memory().Recalls(enqueued)) suspects.forgotten_memory = true;
  }
  const bool optional_nulls = NullsSeemOptional(model, suspects.list);
  for (Suspect& suspect : suspects.list) suspect.hidden = HiddenPointersOf(model, suspect.work, optional_nulls);
  if (std::ranges::count(suspects.list, HiddenPointers::kLoaded, &Suspect::hidden) == 0) return;
  std::vector<uint64_t> shown;
  for (const Suspect& suspect : suspects.list)
    ForEachReadPointer(model, suspect.work, [&](const Pointer& pointer) { shown.push_back(pointer.address); });
  suspects.unclaimed = NearestUnclaimed(model, *suspects.access, std::move(shown));
}

FaultSuspects WorkInFlight(const ProcessModel& model, const FaultEvidence& evidence) {
  const GpuProgress unsampled = model.state.progress();
  GpuProgress progress = unsampled;
  if (evidence.sample) progress.AddSampleAtFault(*evidence.sample);
  const bool may_seem_finished = evidence.MaySeemFinished();
  FaultSuspects here;
  FaultSuspects elsewhere;
  for (const Stream* stream : StreamsToSearch(model.state.streams(), progress, evidence)) {
    const bool same_device = !evidence.device || model.state.DeviceOf(stream->context) == *evidence.device;
    Frontier frontier = FrontierAtFault(model, evidence, progress, *stream);
    const Work* const last = may_seem_finished ? progress.LastFinishedCode(*stream) : nullptr;
    if (last != nullptr && std::ranges::count(frontier.running, last) == 0) frontier.running.push_back(last);
    (same_device ? here : elsewhere).Add(model, frontier, may_seem_finished ? unsampled : progress);
  }
  for (const auto& [context, work] : model.state.unplaced_work()) {
    const bool same_device = !evidence.device || context == 0 || model.state.DeviceOf(context) == *evidence.device;
    if (work.call.entered <= evidence.time) (same_device ? here : elsewhere).list.push_back({work});
  }
  for (FaultSuspects* each : {&here, &elsewhere})
    std::erase_if(each->list, [](const Suspect& s) { return !s.work.CanFault(); });
  if (!evidence.report) here.streams.clear();  // no witness saw how far they had come
  if (here.list.empty() && !elsewhere.list.empty()) {
    elsewhere.doubts.push_back(fact::Fault::OTHER_GPU);
    return elsewhere;
  }
  if (model.state.peer_access() && !elsewhere.list.empty()) here.doubts.push_back(fact::Fault::OTHER_GPU);
  if (progress.HasUnrecordedWork()) here.doubts.push_back(fact::Fault::WORK_BEFORE_HORIZON);
  // With nothing else in flight it was the call's own work.
  if (const auto& own = evidence.report; here.list.empty() && own && own->call.traits().work && own->CanFault()) {
    here.list.push_back({*own, std::nullopt, false, JudgePointers(model, *own, own->call)});
  }
  return here;
}

// The proof is of a kernel, so it clears copies and memsets; and the other kernels, unless they may have launched it.
template <typename IsOther>
void ClearOthers(FaultSuspects& suspects, fact::Fault::Proof proof, IsOther is_other) {
  const auto cleared = [&](const Suspect& s) {
    return s.work.nature == Nature::kTransfer || (!s.launches && is_other(s.work));
  };
  if (std::erase_if(suspects.list, cleared) == 0) return;
  const bool parent_stays = std::ranges::any_of(suspects.list, is_other, &Suspect::work);
  suspects.proofs.push_back(parent_stays ? fact::Fault::OTHERS_CANNOT_LAUNCH_IT : proof);
}

void ClearOtherKernels(const ProcessModel& model, std::string_view mangled, fact::Fault::Proof proof,
                       FaultSuspects& suspects) {
  ClearOthers(suspects, proof, [&](const Work& work) { return work.kernel != 0 && !RunsKernel(model, work, mangled); });
}

void FollowDumpedKernel(const ProcessModel& model, const DumpedFault& dump, FaultSuspects& suspects) {
  if (!dump.kernel.empty()) ClearOtherKernels(model, dump.kernel, fact::Fault::DUMP_NAMES_KERNEL, suspects);
  if (!dump.grid_shape && !dump.block_shape) return;
  const bool as_launched = std::ranges::any_of(
      suspects.list, [&](const Suspect& s) { return s.work.kernel != 0 && HasDumpedShape(s.work, dump); });
  ClearOthers(suspects, fact::Fault::DUMP_GIVES_SHAPE, [&](const Work& work) {
    return work.nature == Nature::kKernel && work.shape[0] != 0 && !HasDumpedShape(work, dump) &&
           (as_launched || !MayRunInOtherShape(work));
  });
}

void FollowDump(const ProcessModel& model, const DumpedFault& dump, FaultSuspects& suspects) {
  std::vector<Suspect>& list = suspects.list;
  if (!suspects.dumped_transfer) {
    FollowDumpedKernel(model, dump, suspects);
  } else if (std::erase_if(list, [](const Suspect& s) { return s.work.nature == Nature::kKernel; }) != 0) {
    suspects.proofs.push_back(fact::Fault::DUMP_NAMES_TRANSFER);
  }
  // Where no suspect has the dumped arguments, they are not what they are taken for.
  const auto differs = [&](const Suspect& s) { return s.current_arguments && !HasDumpedPointers(s.work, dump); };
  if (dump.parameters.empty() || suspects.Count(&Suspect::launches) != 0 || std::ranges::all_of(list, differs)) return;
  if (std::erase_if(list, differs) != 0) suspects.proofs.push_back(fact::Fault::DUMP_GIVES_POINTERS);
}

}  // namespace

bool BlamesHardware(uint32_t code) {
  return code == protocol::kEccUncorrectable || code == protocol::kNvlinkUncorrectable;
}

bool ComesFromOutside(uint32_t code) {
  return code == protocol::kMpsClientTerminated || code == protocol::kExternalDevice;
}

FaultSuspects GatherSuspects(const ProcessModel& model, const FaultEvidence& evidence) {
  constexpr size_t kMostVictims = 8;
  FaultSuspects suspects = WorkInFlight(model, evidence);
  FollowPc(model, evidence, suspects);
  FollowAddress(model, evidence, suspects);
  model.raced.Mark(model, suspects.list);
  if (evidence.code() != protocol::kAssert || suspects.list.size() > kMostVictims) return suspects;
  for (const Suspect& suspect : suspects.list) {
    const Work* beside = model.sites.Of(suspect.work.call).installed() ? OwnKernelBeside(model, suspect.work) : nullptr;
    if (beside != nullptr) suspects.neighbour = *beside;
  }
  return suspects;
}

void Narrow(const ProcessModel& model, const FaultEvidence& evidence, FaultSuspects& suspects) {
  const bool any_may_launch = evidence.dump && evidence.dump->gpu_launches;
  for (Suspect& s : suspects.list) s.launches = (any_may_launch && s.work.RunsCode()) || MayLaunch(model, s.work);
  suspects.dumped_transfer = evidence.dump && DumpShowsTransfer(model, *evidence.dump, suspects.list);

  const uint32_t code = evidence.report ? evidence.report->result : 0;
  const bool copies_cause_it = code == protocol::kIllegalAddress || code == protocol::kLaunchFailure ||
                               code == protocol::kContained || BlamesHardware(code) || ComesFromOutside(code);
  const bool by_kernel = evidence.OnlyCauseKnown() || (evidence.report && !copies_cause_it);
  const bool only_dumped = !evidence.report && !evidence.driver && !suspects.dumped_transfer;
  if (only_dumped ||
      (by_kernel && std::ranges::any_of(suspects.list, [](const Suspect& s) { return s.work.kernel != 0; })))
    ClearOthers(suspects, fact::Fault::ONLY_KERNELS_CAUSE_IT, [](const Work&) { return false; });
  // The function that asserted may be one that a kernel called, and then it clears nobody.
  const Assertion assertion(evidence.assertion, std::bind_front(&Sites::SourceLine, &model.sites));
  const bool has_text = !evidence.assertion.empty();
  const auto asserted = std::ranges::find_if(
      suspects.list, [&](const Suspect& s) { return has_text && assertion.LiesIn(KernelName(model, s.work.kernel)); });
  if (asserted != suspects.list.end()) {
    // Types are compared only roughly, so the kernel's other instances and overloads remain.
    const std::string name = BareName(KernelName(model, asserted->work.kernel));
    ClearOthers(suspects, fact::Fault::ASSERTION_NAMES_KERNEL,
                [&](const Work& work) { return work.kernel != 0 && BareName(KernelName(model, work.kernel)) != name; });
  }
  if (const uint32_t kernel = evidence.driver ? evidence.driver->kernel() : 0) {
    ClearOtherKernels(model, model.definitions.Kernel(kernel).name(), fact::Fault::PC_NAMES_KERNEL, suspects);
  }
  if (evidence.dump) FollowDump(model, *evidence.dump, suspects);

  Rank(model, evidence, assertion, suspects);
  if (suspects.access && !suspects.list.empty())
    suspects.access->access.set_denial(DenialOf(model, suspects.list.front().Enqueued(), *suspects.access));
  if (BlamesHardware(code) || ComesFromOutside(code)) suspects.doubts.push_back(fact::Fault::HARDWARE);
  if (code == protocol::kContained) suspects.doubts.push_back(fact::Fault::PERHAPS_HARDWARE);
}

}  // namespace culprit
