// Device faults and hangs: the findings that have suspects.
#include "collector/evidence/fault.h"
#include "viewer/wording/access_words.h"
#include "viewer/wording/draft.h"
#include "viewer/wording/fault_advice.h"

namespace culprit {
namespace {

// "step(int*)", "one of 3 launches", "this graph replay".
std::string Subject(const fact::Suspects& suspects, bool leads = false) {
  if ((suspects.count() == 1 || leads) && !suspects.first_is_replay()) {
    return Format("{}{}{}", suspects.count() > 1 ? "most likely " : "", WorkName(suspects.first()),
                  suspects.first_in_replay() ? ", in a graph replay," : "");
  }
  if (suspects.in_one_replay()) return "this graph replay";
  return Format("one of {} {}", suspects.count(), suspects.all_run_code() ? "launches" : "operations");
}

std::string Scalars(const fact::Suspects& suspects) {
  std::vector<std::string> parts;
  for (const fact::Suspects::Scalar& scalar : suspects.scalars()) {
    const std::string value = scalar.has_whole()     ? std::to_string(scalar.whole())
                              : scalar.has_natural() ? std::to_string(scalar.natural())
                                                     : Format("{:g}", scalar.real());
    parts.push_back(Format("argument {} = {}", scalar.parameter() + 1, value));
  }
  return Join(parts, ", ");
}

void WordAutotuner(const fact::Suspects& suspects, Draft& draft) {
  if (!suspects.has_tried_by()) return;
  const bool triton = suspects.tried_by() == fact::Suspects::TRITON;
  draft.Evidence("{}'s autotuner was trying one of the kernel's configurations, and the others may be sound{}",
                 triton ? "Triton" : "Inductor",
                 triton ? "; TRITON_PRINT_AUTOTUNING=1 prints each before its turn" : "");
}

// What the finding has said already, of a fault.
struct Said {
  bool address = false;
  bool leader = false;
};

void WordSuspects(const fact::Suspects& suspects, Draft& draft, Said said = {}) {
  if (suspects.count() == 0) return;
  if (suspects.partly_listed()) draft.Evidence("only the first of so many suspects are listed");
  if (suspects.tied() > 1) {
    draft.Evidence(suspects.tied() == suspects.count()
                       ? "nothing tells these {} apart"
                       : "nothing tells these {} apart; the other suspects are less likely",
                   suspects.tied());
    if (!suspects.in_one_replay()) return draft.OmitShape();
  }
  // The site is then the replay's, and many of its nodes can have one name.
  if (said.leader && suspects.has_replay() && suspects.count() > 1)
    draft.Evidence("that node of the graph comes from {}", draft.At(suspects.first()));
  std::vector<std::string> parts;
  if (suspects.count() > 1 && !suspects.in_one_replay() && !said.address && !said.leader)
    parts.push_back("shown here: " + WorkName(suspects.has_replay() ? suspects.replay() : suspects.first()));
  if (suspects.time_on_line() != 0) {
    parts.push_back(Format(suspects.first_in_replay() ? "{} replay from its line"
                           : suspects.of_library()    ? "{} launch from that line"
                                                      : "{} time on this line",
                           Ordinal(suspects.time_on_line())));
  }
  if (suspects.ordinal() != 0) draft.Detail("launch {} of {}", suspects.ordinal(), suspects.launches());
  if (draft.finding().launch) parts.push_back(draft.Shape());
  if (!suspects.scalars().empty() && suspects.tied() <= 1 && !suspects.has_replay()) parts.push_back(Scalars(suspects));
  // Which stream it was matters only beside others.
  if (suspects.has_stream() && suspects.count() > 1) parts.push_back(draft.Stream(suspects.stream()));
  if (!parts.empty()) draft.Evidence("{}", Join(parts, ", "));
  WordAutotuner(suspects, draft);
  if (said.address || suspects.tied() > 1) return;
  const std::string whose = suspects.has_replay() ? WorkName(suspects.first()) + ": " : "";
  for (const fact::Pointer& pointer : suspects.odd_pointers()) draft.Evidence("{}{}", whose, draft.Pointer(pointer));
  if (suspects.points_into_pool())
    draft.Detail("{}its pointers lead into a framework's own pool, inside which lifetimes are unknown", whose);
}

bool NamesArgument(const fact::BadAccess& access) {
  return access.has_pointer() || access.candidate().has_pointer() || !access.untyped().empty();
}

void WordAccess(const fact::Fault& facts, Draft& draft) {
  const fact::Suspects& suspects = facts.suspects();
  const bool named = suspects.tied() <= 1 && !suspects.has_replay();
  const std::string line = AccessEvidence(facts.access(), named ? "" : " of " + WorkName(suspects.first()), draft);
  if (!line.empty()) draft.Evidence("{}", line);
  if (suspects.of_triton() && NamesArgument(facts.access()))
    draft.Evidence("arguments are counted as Triton passes them: without constexprs, None and integers that are 1");
  if (draft.finding().facts.directive() && NamesArgument(facts.access()))
    draft.Evidence("the compiler has chosen the kernel's arguments and their order");
  if (const std::string_view edge = EdgeEvidence(facts.access()); !edge.empty()) draft.Evidence("{}", edge);
  if (const std::string hidden = HiddenPointerEvidence(facts.access(), draft); !hidden.empty())
    draft.Evidence("{}", hidden);
  if (facts.has_reuses_beyond()) {
    draft.Evidence("memory was reused over {} since a suspect was enqueued, so its tensors and buffers may go unnamed",
                   Count(facts.reuses_beyond(), "time"));
  }
  if (facts.access().cause() == fact::BadAccess::BAD_ARRIVAL && suspects.count() > 1)
    draft.Evidence("a kernel that ends right after it seems to finish, so each stream's last finished one counts too");
  if (!facts.cached_file().empty()) {
    draft.Evidence("Inductor took the kernel from {}, but its cache serves every file that holds the same code",
                   facts.cached_file());
  }
  if (facts.lines_dropped())
    draft.Evidence("its device line is unknown: the modules' line information exceeded 128 MiB");
  WordSuspects(suspects, draft, {.address = facts.has_access() && !Trapped(facts), .leader = facts.first_leads()});
}

std::string_view Deed(uint32_t code) {
  switch (code) {
    case protocol::kIllegalAddress:
      return "accessed an illegal address";
    case protocol::kInvalidAddressSpace:
      return "accessed an address in the wrong address space";
    case protocol::kMisalignedAddress:
      return "accessed a misaligned address";
    case protocol::kAssert:
      return "failed an assertion";
    case protocol::kLaunchTimeout:
      return "ran into the display's watchdog";
    case protocol::kHardwareStackError:
      return "overflowed or corrupted its stack";
    case protocol::kIllegalInstruction:
      return "executed an illegal instruction";
    case protocol::kInvalidPc:
      return "jumped to an invalid address";
    case protocol::kTensorMemoryLeak:
      return "ended without freeing its tensor memory";
    case protocol::kContained:
      return "made an invalid access to a peer GPU's memory, or met a hardware error,";
    case protocol::kMpsClientTerminated:
      return "was running when the MPS server ended this client";
    case protocol::kExternalDevice:
      return "was running when an external device reported an error";
    default:
      return BlamesHardware(code) ? "met a hardware error" : "faulted";
  }
}

std::string_view ProofWords(int proof) {
  switch (proof) {
    case fact::Fault::ONLY_KERNELS_CAUSE_IT:
      return "only a kernel can cause this error, which clears the copies in flight";
    case fact::Fault::ASSERTION_NAMES_KERNEL:
      return "the assertion names this kernel, which clears the others in flight";
    case fact::Fault::DUMP_NAMES_KERNEL:
      return "the GPU dump names this kernel, which clears the others in flight";
    case fact::Fault::PC_NAMES_KERNEL:
      return "the faulting instruction lies in this kernel, which clears the others in flight";
    case fact::Fault::OTHERS_CANNOT_LAUNCH_IT:
      return "the kernel that faulted is known, which clears the work in flight that can neither be it nor launch it";
    case fact::Fault::DUMP_NAMES_TRANSFER:
      return "the GPU dump shows a copy or memset, which clears the kernels in flight";
    case fact::Fault::DUMP_GIVES_POINTERS:
      return "the GPU dump gives these pointers";
    default:
      return "the GPU dump gives this launch configuration";
  }
}

std::string_view DoubtWords(int doubt) {
  switch (doubt) {
    case fact::Fault::OTHER_GPU:
      return "work on another GPU was in flight too, and may have reached this one";
    case fact::Fault::WORK_BEFORE_HORIZON:
      return "work from before the oldest call that was kept had not finished either";
    case fact::Fault::INCOMPLETE_TRACE:
      return "the trace is incomplete, so the true cause may be missing from it";
    case fact::Fault::SEEMED_FINISHED:
      return "the faulting instruction lies in this kernel, although no launch of it seemed to be in flight";
    case fact::Fault::PERHAPS_HARDWARE:
      return "CUDA gives a bad access over NVLink and some hardware errors the same code";
    default:
      return "the work only happened to be running";
  }
}

void WordHealth(const pb::Health& health, Draft& draft) {
  constexpr uint64_t kHardwareSlowdown = 0x8 | 0x20 | 0x40 | 0x80;  // NVML's thermal and power-brake reasons
  std::vector<std::string> troubles;
  if (health.lost()) troubles.emplace_back("it has fallen off the bus");
  if (health.uncorrected_ecc_errors() != 0)
    troubles.push_back(Count(health.uncorrected_ecc_errors(), "uncorrected ECC error"));
  if ((health.throttle_reasons() & kHardwareSlowdown) != 0) troubles.emplace_back("it is throttled for heat or power");
  std::vector<std::string> readings;
  if (health.has_uncorrected_ecc_errors() && health.uncorrected_ecc_errors() == 0)
    readings.emplace_back("no uncorrected ECC error");
  if (health.corrected_ecc_errors() != 0)
    readings.push_back(Count(health.corrected_ecc_errors(), "corrected ECC error"));
  if (health.has_celsius()) readings.push_back(Format("{} °C", health.celsius()));
  if (health.total_bytes() != 0)
    readings.push_back(Format("{} of {} in use", Bytes(health.used_bytes()), Bytes(health.total_bytes())));
  if (!troubles.empty()) draft.Evidence("the GPU itself may be at fault: {}", Join(troubles, ", "));
  if (!readings.empty()) draft.Detail("the GPU's health: {}", Join(readings, ", "));
}

void WordGpuLaunches(const fact::Fault& facts, Draft& draft) {
  if (facts.gpu_launches())
    draft.Evidence(
        "the program can launch work from the GPU, so the fault may lie in a kernel that a suspect launched");
}

void WordNullAllocation(const fact::Fault& facts, Draft& draft) {
  if (!facts.has_null_allocation()) return;
  const fact::Fault::NullAllocation& allocation = facts.null_allocation();
  draft.Evidence("the pointer may be from {}, which {}{}", draft.CallAt(allocation.call()),
                 allocation.has_error() ? "failed with " + allocation.error() : "asked for no bytes and so gave null",
                 allocation.other_lines() != 0
                     ? Format("; {} also left one null", Count(allocation.other_lines(), "other line"))
                     : "");
}

template <typename FaultOrHang>
void WordEarlierRace(const FaultOrHang& facts, std::string_view trouble, Draft& draft) {
  if (!facts.has_race()) return;
  const fact::Suspects& suspects = facts.suspects();
  const std::string_view reader = suspects.tied() > 1 && !suspects.in_one_replay() ? "one of them"
                                  : suspects.first_in_replay()                     ? "the graph"
                                                                                   : "it";
  draft.Evidence("what {} reads may be wrong, because of the stream-race at {}", reader, draft.At(facts.race()));
  draft.Advise(Format("end that race first, as the {} may go with it", trouble));
}

void WordLackedCause(const fact::Fault& facts, Draft& draft) {
  if (facts.without_cause() == 0) return;
  const std::string some = Format("{} of the {} suspects", facts.without_cause(), facts.suspects().count());
  const fact::BadAccess::Cause cause = facts.access().cause();
  if (cause == fact::BadAccess::BLOCK_NOT_RUNNING || cause == fact::BadAccess::OUTSIDE_OTHER_BLOCK)
    return draft.Evidence("{} ran without clusters", some);
  if (facts.has_access() && !Trapped(facts))
    return draft.Evidence("the device code of {} holds no call of that function", some);
  draft.Evidence("the device code of {} holds no {}", some, Trapped(facts) ? "trap" : "such assertion");
}

std::string DumpedSubject(const fact::Fault& facts, const std::string& kernel) {
  if (!facts.has_drivers_kernel()) return kernel.empty() ? "a kernel" : ShortName(kernel);
  if (facts.suspects().count() == 1) return Subject(facts.suspects());
  return facts.drivers_kernel().starts_with("memset") ? "a memset" : "a copy";
}

void WordDumpedFault(const fact::Fault& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  const uint64_t count = facts.suspects().count();
  const bool transfer = facts.has_drivers_kernel();
  draft.Message("{} faulted{}{}", DumpedSubject(facts, finding.kernel), facts.dump_exception().empty() ? "" : ": ",
                facts.dump_exception());
  WordSuspects(facts.suspects(), draft);
  WordNullAllocation(facts, draft);
  WordEarlierRace(facts, "fault", draft);
  if (transfer) draft.Evidence("the driver ran it as a kernel of its own, {}", facts.drivers_kernel());
  if (count == 0) draft.Evidence("the trace does not show its {}", transfer ? "call" : "launch");
  if (count > 1) draft.Evidence("{} recent {} fit the dump", count, transfer ? "operations" : "launches");
  WordGpuLaunches(facts, draft);
  draft.Evidence("no call reported the fault; the driver wrote a GPU dump and ended the process");
  draft.Advise(NextStepAfterDump(facts, finding));
}

void WordReporter(const fact::Fault& facts, Draft& draft) {
  if (!facts.has_seen_by())
    return draft.Evidence("no call reported the fault to the program; only the driver learnt of it");
  const bool same_line = facts.seen_by().place() == Place(draft.finding().site);
  draft.Evidence("first seen by {}{}{}", draft.CallAt(facts.seen_by()),
                 facts.seen_by_other() && !same_line ? ", which is innocent" : "",
                 facts.later_failures() != 0
                     ? Format("; {} failed for the same reason", Count(facts.later_failures(), "later call"))
                     : "");
}

}  // namespace

std::string FaultSentence(const fact::Fault& facts) {
  const fact::Suspects& suspects = facts.suspects();
  const std::string deed = facts.has_access() ? AccessDeed(facts.access()) : "";
  const std::string subject =
      suspects.count() == 0 ? "GPU work that the trace does not show" : Subject(suspects, facts.first_leads());
  if (facts.used_released_memory() && deed.empty())
    return Format("{} used memory that had been released, and the context was killed", subject);
  return deed.empty() ? Format("{} {} and killed the context", subject, Deed(facts.code()))
                      : Format("{} {}", subject, deed);
}

void WordFault(const fact::Fault& facts, Draft& draft) {
  if (!facts.has_seen_by() && facts.dumped()) return WordDumpedFault(facts, draft);
  draft.Message("{}", FaultSentence(facts));
  WordAccess(facts, draft);
  WordNullAllocation(facts, draft);
  for (const fact::Mention& copy : facts.pageable_copies()) {
    draft.Evidence("{} copies from pageable memory, which every replay reads anew: it must still hold the data",
                   draft.CallAt(copy));
  }
  for (const int proof : facts.proofs()) draft.Detail(ProofWords(proof));
  for (const int doubt : facts.doubts()) draft.Evidence(DoubtWords(doubt));
  if (!facts.assertion().empty()) draft.Evidence("{}", facts.assertion());
  if (facts.has_missing_bytes()) {
    draft.Evidence("the launch of {} packed {} fewer than its parameters take, which the driver lets pass",
                   WorkName(facts.suspects().first()), Count(facts.missing_bytes(), "byte"));
  }
  WordLackedCause(facts, draft);
  if (facts.namesakes() != 0)
    draft.Evidence("it lies in a function with the name of {} of the {} suspects", facts.namesakes(),
                   facts.suspects().count());
  if (facts.outside_assertion() != 0)
    draft.Evidence("that block or thread lies outside {} of the {} suspects", facts.outside_assertion(),
                   facts.suspects().count());
  WordGpuLaunches(facts, draft);
  if (!facts.dump_exception().empty()) draft.Evidence("the GPU dump says: {}", facts.dump_exception());
  if (facts.has_neighbour()) {
    draft.Evidence("just before, your {} at {} was given the tensor next to one of its inputs",
                   WorkName(facts.neighbour()), draft.At(facts.neighbour()));
  }
  WordEarlierRace(facts, "fault", draft);
  WordReporter(facts, draft);
  if (facts.other_tests() != 0)
    draft.Evidence("{} only met the dead context", Count(facts.other_tests(), "other test"));
  for (const pb::Health& health : facts.health()) WordHealth(health, draft);
  draft.Advise(NextStep(facts, draft.finding()));
}

void WordHang(const fact::Hang& facts, Draft& draft) {
  if (facts.silent()) {
    draft.Message("the job gave its GPUs no work for {}; this was the last line to call CUDA",
                  Duration(facts.stuck_ns()));
    draft.Evidence("no thread is in a CUDA call, so the ranks are waiting on the host, after this line");
    return draft.Advise(
        "look for a barrier or collective that some ranks skip, or a data loader that has stalled; py-spy dump or gdb "
        "-p shows where each stands");
  }
  WordSuspects(facts.suspects(), draft);
  const bool in_driver = facts.suspects().count() == 0;
  if (in_driver) {
    draft.Message("{} has not returned for {}, and is stuck inside the driver", draft.finding().api,
                  Duration(facts.stuck_ns()));
    draft.Evidence("all GPU work that the trace shows has finished");
  } else if (facts.has_stuck_ns()) {
    draft.Message("{} has not finished, and the host has waited for it for {}", Subject(facts.suspects()),
                  Duration(facts.stuck_ns()));
  } else {
    draft.Message("the trace ends with the process waiting for {} or later work", Subject(facts.suspects()));
    draft.Evidence("nothing watched it, so how long it waited is unknown; culprit run records that");
  }
  for (const fact::Hang::Waiter& waiter : facts.waiters()) {
    if (waiter.polls()) {
      draft.Evidence("thread {} keeps asking with {}", waiter.thread(), waiter.call().api());
    } else {
      draft.Evidence("thread {} is blocked in {}", waiter.thread(), draft.CallAt(waiter.call()));
    }
  }
  WordEarlierRace(facts, "hang", draft);
  if (facts.outside_wait())
    draft.Evidence("the graph waits for a value or an event from outside, which may be what holds it");
  if (facts.markers_fill_queue()) {
    draft.Evidence(
        "the stream's queue seems full, and culprit's markers take up to half of it: if the work waits for the host, "
        "try --no-markers");
  }
  if (facts.has_shared_channels()) {
    draft.Evidence(
        "the streams share {}, so one of culprit's markers can keep a kernel from starting: if kernels wait for each "
        "other, raise CUDA_DEVICE_MAX_CONNECTIONS or try --no-markers",
        Count(facts.shared_channels(), "channel"));
  }
  if (facts.has_graph_channels()) {
    draft.Evidence(
        "the graph's branches share {}, so one of culprit's markers can keep a kernel from starting: if kernels wait "
        "for each other, run without --graph-markers",
        Count(facts.graph_channels(), "channel"));
  }
  if (facts.has_timeout_ns())
    draft.Evidence("culprit ended the program after {} without progress", Duration(facts.timeout_ns()));
  if (facts.has_before_failure_ns())
    draft.Evidence("it had been stuck for {} when another rank failed", Duration(facts.before_failure_ns()));
  if (in_driver) return draft.Advise("take all threads' stacks with gdb -p, and look for Xid lines in dmesg");
  if (facts.suspects().first_holds()) {
    return draft.Advise(
        "a host function must need no lock that a waiting thread holds, and a wait needs somebody to write or record "
        "what it waits for");
  }
  draft.Advise(
      "look for a loop that cannot end, a barrier that some threads skip, or a peer that never joins the collective");
}

}  // namespace culprit
