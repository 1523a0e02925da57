#include "collector/ingest/open_ranges.h"

#include <algorithm>

namespace culprit {

void OpenRanges::Start(OfThread& thread, const pb::Range& range) {
  if (range.id() != 0) {
    ++version_;
    of_process_[range.id()] = {range.name(), ++opened_};
    if (of_process_.size() <= kMaxOpen) return;
    of_process_.erase(of_process_.begin());
  } else {
    thread.version = 0;
    thread.stack.emplace_back(range.domain(), Range{range.name(), ++opened_});
    if (thread.stack.size() <= kMaxOpen) return;
    // Half at once, since each drop makes the whole chain anew.
    thread.stack.erase(thread.stack.begin(), thread.stack.begin() + kMaxOpen / 2);
  }
  ++dropped_;
}

void OpenRanges::End(OfThread& thread, const pb::Range& range) {
  if (range.id() != 0) {
    ++version_;
    of_process_.erase(range.id());
    return;
  }
  thread.version = 0;
  const auto last = std::find_if(thread.stack.rbegin(), thread.stack.rend(),
                                 [&](const auto& open) { return open.first == range.domain(); });
  if (last != thread.stack.rend()) thread.stack.erase(std::next(last).base());
}

void OpenRanges::Rechain(OfThread& thread) const {
  thread.version = version_;
  auto& chain = thread.chain;
  size_t depth = 0;
  const auto link = [&](const Range& range) {
    if (range.name.empty()) return;
    if (depth >= chain.size() || chain[depth]->serial != range.serial) {
      chain.resize(depth);
      chain.push_back(
          std::make_shared<const Range>(Range{range.name, range.serial, depth == 0 ? nullptr : chain.back()}));
    }
    ++depth;
  };
  for (const auto& [id, range] : of_process_) link(range);
  for (const auto& [domain, range] : thread.stack) link(range);
  chain.resize(depth);
}

}  // namespace culprit
