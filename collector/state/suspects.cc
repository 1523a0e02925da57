#include "collector/state/suspects.h"

#include <algorithm>

namespace culprit {

Frontier FindFrontier(const Stream& stream, const Progress& progress, uint64_t until) {
  Frontier frontier{&stream, progress(stream.id)};

  // Nothing behind the first marker that has not been passed can have started.
  uint64_t fence = UINT64_MAX;
  for (uint64_t ticket = std::max(frontier.finished + 1, stream.work.first()); ticket < stream.work.end(); ++ticket) {
    if (const uint64_t found = stream.work.Find(ticket)->fence; found != 0) {
      fence = found;
      break;
    }
  }
  const auto is_held = [&](const Work& work) {
    return std::ranges::any_of(Entries(work.after),
                               [&](const Reach& reach) { return reach.marked > progress(reach.stream); });
  };
  stream.work.ForEach(frontier.finished, UINT64_MAX, [&](const Work& work) {
    if (work.call.entered > until) return;
    if (work.ticket > fence || is_held(work)) {
      ++frontier.not_started;
    } else {
      frontier.running.push_back(&work);
    }
  });
  return frontier;
}

}  // namespace culprit
