// Uses of what was released, copies that leave their allocation, and work that escapes a capture.
#include "viewer/wording/draft.h"

namespace culprit {

void WordStaleUse(const fact::StaleUse& facts, Draft& draft) {
  const fact::Object& object = facts.object();
  const std::string_view cure =
      object.tensor() || facts.pointer().released().tensor()
          ? "keep a reference to the tensor until its last use is queued; a pointer to its data does not"
          : "release it only after its last use, and give it one owner";
  if (facts.has_pointer()) draft.Evidence("{}", draft.Pointer(facts.pointer()));
  switch (facts.use()) {
    case fact::StaleUse::CALL:
    case fact::StaleUse::SECOND_RELEASE:
      draft.Message(
          facts.use() == fact::StaleUse::CALL ? "{} uses {} after its release" : "{} releases {} a second time",
          draft.finding().api, ObjectName(object));
      draft.Evidence("made by {}, released by {}", draft.CallAt(object.creation()), draft.CallAt(object.release()));
      if (facts.never_returned()) draft.Evidence("the call never returned");
      return draft.Advise(cure);
    case fact::StaleUse::ARGUMENT:
      draft.Message("{} was given memory that had been released", WorkName(facts.work()));
      return draft.Advise(cure);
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

void WordEscape(const fact::Escape& facts, Draft& draft) {
  draft.Message("{} ran at once during a stream capture, and is missing from every replay", WorkName(facts.work()));
  draft.Evidence("it is on {}, which is no part of the capture begun at {}", draft.Stream(facts.stream()),
                 draft.At(facts.began()));
  draft.Advise("if it belongs in the graph, put it on the stream that is being captured");
}

}  // namespace culprit
