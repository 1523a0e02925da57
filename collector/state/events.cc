#include "collector/state/events.h"

namespace culprit {

void Events::Create(const Call& call) {
  constexpr uint64_t kInterprocess = 4;  // cudaEventInterprocess and CU_EVENT_INTERPROCESS
  events_[call.fields.handle()] = {.shared = call.api->imported() || (call.fields.value() & kInterprocess) != 0,
                                   .changed_by = call.number};
}

void Events::EndRecord(uint64_t handle) {
  const auto found = events_.find(handle);
  if (found != events_.end() && found->second.recording != 0) --found->second.recording;
}

void Events::Record(uint64_t handle, const Call& call, EventTarget target) {
  Event& event = events_[handle];
  // Of two records that overlap, either may have come last.
  if (event.recorded && event.changed_at > call.entered) {
    target.position = target.position.Weakened();
    target.unseen = true;
  }
  event.target = std::move(target);
  event.recorded = true;
  event.changed_by = call.number;
  event.changed_at = call.exited;
}

EventTarget Events::TargetOf(uint64_t handle, const Call& call) const {
  const auto found = events_.find(handle);
  if (found == events_.end()) return {.unseen = true};
  const Event& event = found->second;
  const bool overlaps = event.recording != 0 || event.changed_at > call.entered;
  const bool certain = !event.shared && !overlaps && event.changed_by > unseen_records_;
  // The records before a horizon are gone.
  if (!event.recorded)
    return certain && !definitions_.horizon ? EventTarget{.never_recorded = true} : EventTarget{.unseen = true};
  return certain ? event.target : EventTarget{event.target.position.Weakened(), true, false, event.target.capture};
}

}  // namespace culprit
