// Uses of what was released, copies that leave their allocation, races, and work that escapes a capture.
#include "viewer/wording/draft.h"

namespace culprit {
namespace {

std::string_view Verb(const fact::Race::Access& access) { return access.writes() ? "writes" : "reads"; }

}  // namespace

void WordStaleUse(const fact::StaleUse& facts, Draft& draft) {
  constexpr std::string_view kOneOwner = "release it only after its last use, and give it one owner";
  const fact::Object& object = facts.object();
  if (facts.has_pointer()) draft.Evidence("{}", draft.Pointer(facts.pointer()));
  switch (facts.use()) {
    case fact::StaleUse::CALL:
    case fact::StaleUse::SECOND_RELEASE:
      draft.Message(
          facts.use() == fact::StaleUse::CALL ? "{} uses {} after its release" : "{} releases {} a second time",
          draft.finding().api, ObjectName(object));
      draft.Evidence("made by {}, released by {}", draft.CallAt(object.creation()), draft.CallAt(object.release()));
      if (facts.never_returned()) draft.Evidence("the call never returned");
      return draft.Advise(kOneOwner);
    case fact::StaleUse::ARGUMENT:
      draft.Message("{} was given memory that had been released", WorkName(facts.work()));
      return draft.Advise(kOneOwner);
    case fact::StaleUse::REPLAY:
      draft.Message("this graph replays {} on memory that has been released", WorkName(facts.work()));
      return draft.Advise(
          "a graph keeps the addresses that it captured: keep the memory as long as the graph, or capture again");
    case fact::StaleUse::IN_FLIGHT:
      draft.Message("{} was still in flight when {} released its memory", WorkName(facts.work()),
                    facts.pointer().released().release().api());
      draft.Evidence("that call does not wait for {}", draft.Stream(facts.stream()));
      return draft.Advise("wait for the work first, or make the freeing stream wait for an event recorded after it");
  }
}

void WordOverrun(const fact::Overrun& facts, Draft& draft) {
  const fact::Object& memory = facts.memory();
  draft.Message("{} runs {} past the end of its {}", draft.finding().api,
                Bytes(facts.offset() + facts.span() - memory.bytes()), facts.of_source() ? "source" : "destination");
  draft.Evidence("it covers {} bytes from offset {} of the {} allocated at {}", facts.span(), facts.offset(),
                 memory.bytes(), draft.At(memory.creation()));
  if (facts.has_refusal()) draft.Evidence("CUDA refused it with {}", facts.refusal());
  draft.Advise("compute the allocation's size and this one from the same count and element type");
}

void WordRace(const fact::Race& facts, Draft& draft) {
  const fact::Race::Access& earlier = facts.earlier();
  const fact::Race::Access& later = facts.later();
  draft.Message("{} {} {} that {} {} on another stream, and nothing orders the two", later.call().api(), Verb(later),
                Bytes(facts.bytes()), earlier.call().api(), Verb(earlier));
  draft.Evidence("this one is on {}", draft.Stream(later.stream()));
  draft.Evidence("the other, at {}, is on {}", draft.At(earlier.call()), draft.Stream(earlier.stream()));
  if (earlier.stream().kind() == pb::STREAM_KIND_LEGACY || later.stream().kind() == pb::STREAM_KIND_LEGACY) {
    draft.Evidence("a non-blocking stream is not ordered with the default stream");
  }
  if (facts.has_idle_wait()) {
    draft.Evidence("{} waited for nothing, because its event was never recorded", draft.CallAt(facts.idle_wait()));
  }
  draft.Advise("put both on one stream, or record an event after the first and have this stream wait for it");
}

void WordEscape(const fact::Escape& facts, Draft& draft) {
  draft.Message("{} ran at once during a stream capture, and is missing from every replay", WorkName(facts.work()));
  draft.Evidence("it is on {}, which is no part of the capture begun at {}", draft.Stream(facts.stream()),
                 draft.At(facts.began()));
  draft.Advise("if it belongs in the graph, put it on the stream that is being captured");
}

}  // namespace culprit
