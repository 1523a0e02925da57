// Races between streams, and between the host and an upload.
#include "viewer/wording/draft.h"

namespace culprit {
namespace {

using Race = fact::Race;

std::string_view Verb(const Race::Access& access) {
  return access.writes() ? "writes" : access.call().kernel().empty() ? "reads" : "uses";
}

// A framework's kernels have names of a thousand characters, which its users never typed.
std::string Subject(const Race& facts, const Race::Access& access, std::string_view of_framework) {
  return facts.python() ? std::string(of_framework) : WorkName(access.call());
}

std::string_view DoubtWords(Race::Doubt doubt) {
  switch (doubt) {
    case Race::STALE_POINTER:
      return "the pointer lies inside a struct argument, and may be a stale value that the kernel never follows";
    case Race::MAY_ONLY_READ:
      return "both may only read it; declare such a parameter const";
    case Race::SLICES:
      return "each may keep to a slice of its own";
    default:
      return "the trace lacks some of the pool's blocks";
  }
}

std::string_view Cure(const Race& facts, bool pytorch) {
  switch (facts.cause()) {
    case Race::REUSED_BLOCK:
      return facts.memory().tensor()
                 ? "call record_stream() on the old tensor, with the stream of that earlier work, before it is dropped"
                 : "make the freeing stream wait for that earlier work before the block goes back to its pool";
    case Race::DEFAULT_STREAM:
      return "launch on the stream that the data is on; a launch that names no stream is on the default one";
    default:
      return pytorch ? "call wait_stream() on this stream, with the other one, before this line"
                     : "put both on one stream, or record an event after the first and have this stream wait for it";
  }
}

// The user cannot make a stream wait that a library chose.
std::string CureForLibraryStreams(const Race::Access& earlier, const Race::Access& later) {
  for (const Race::Access* access : {&later, &earlier}) {
    if (access->has_compiled_operator() && access->stream().kind() == pb::STREAM_KIND_LEGACY)
      return Format("if {} ran on the default stream though another was current, call it only on the default one",
                    access->compiled_operator());
  }
  if (later.has_library_place() && earlier.call().place() == later.call().place())
    return Format("if the library chose the streams, the change belongs in it, at {}", later.library_place());
  if (!later.has_compiled_operator()) return {};
  return Format("if the stream is {}'s own, synchronize() the other one before this line", later.compiled_operator());
}

std::string_view HostRaceCure(bool python, bool other_framework) {
  if (!python) return "record an event after the copy, and call cudaEventSynchronize before you refill the buffer";
  if (other_framework) return "record an event after the copy, and synchronize it before you refill the buffer";
  return "record a torch.cuda.Event after the copy and synchronize() it before you refill the buffer, or pin a new "
         "tensor for each upload";
}

}  // namespace

void WordRace(const fact::Race& facts, Draft& draft) {
  const Race::Access& earlier = facts.earlier();
  const Race::Access& later = facts.later();
  const fact::Object& memory = facts.memory();
  const std::string subject = Subject(facts, later, "this line");
  if (facts.cause() == Race::TRANSFERS) {
    draft.Message("{} {} {} that {} {} on another stream, and nothing orders the two", later.call().api(), Verb(later),
                  Bytes(facts.bytes()), earlier.call().api(), Verb(earlier));
  } else if (memory.has_release()) {
    draft.Message("{} {} reused memory on which another stream's work may not have finished", subject, Verb(later));
    draft.Evidence("it was {}, allocated at {} and freed at {}", ObjectName(memory), draft.At(memory.creation()),
                   draft.At(memory.release()));
  } else {
    draft.Message("{} {} {} that {} {} on another stream, and nothing orders the two", subject, Verb(later),
                  memory.tensor() ? "a tensor" : "memory", Subject(facts, earlier, "earlier work"), Verb(earlier));
    draft.Evidence("it is {}, allocated at {}", ObjectName(memory), draft.At(memory.creation()));
  }
  draft.OmitShape();
  draft.Evidence("this one is on {}", draft.Stream(later.stream()));
  draft.Evidence("the other, at {}{}, is on {}", draft.At(earlier.call()),
                 earlier.has_library_place() ? " through " + earlier.library_place() : "",
                 draft.Stream(earlier.stream()));
  if (!facts.python() &&
      (earlier.stream().kind() == pb::STREAM_KIND_LEGACY || later.stream().kind() == pb::STREAM_KIND_LEGACY)) {
    draft.Evidence("a non-blocking stream is not ordered with the default stream");
  }
  if (facts.has_idle_wait()) {
    draft.Evidence("{} waited for nothing, because its event was never recorded", draft.CallAt(facts.idle_wait()));
  }
  if (facts.has_doubt()) draft.Evidence(DoubtWords(facts.doubt()));
  draft.Advise(Cure(facts, facts.python() && !draft.finding().facts.other_framework()));
  draft.Advise(CureForLibraryStreams(earlier, later));
}

void WordHostRace(const fact::HostRace& facts, Draft& draft) {
  const Finding& finding = draft.finding();
  draft.Message("the host changed this upload's pinned source before the copy had read it, {}", Times(finding.count));
  draft.Evidence("it was still queued on {}, so the GPU got the later contents", draft.Stream(facts.stream()));
  if (!facts.python())
    draft.Evidence("the source is {}, allocated at {}", ObjectName(facts.memory()),
                   draft.At(facts.memory().creation()));
  draft.Advise(HostRaceCure(facts.python(), finding.facts.other_framework()));
}

}  // namespace culprit
