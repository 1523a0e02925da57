#include "collector/state/context_ends.h"

#include "collector/state/streams.h"

namespace culprit {

void ContextEnds::List(Stream& stream) {
  const uint32_t primary = definitions_.Context(stream.context).primary();
  const bool real = stream.kind != pb::STREAM_KIND_CAPTURE;
  const bool legacy = stream.kind == pb::STREAM_KIND_LEGACY;
  const uint8_t listed = std::exchange(stream.stale_in_, kEveryGroup);
  const auto list = [&](Group group, uint32_t id) {
    if ((listed & (1U << group)) != 0) return;
    Context& context = contexts_[id];
    auto& changed = (group == kBlocking ? context.blocking : context.all).changed;
    // If nobody asks, the list would fill with streams that are long gone.
    if (changed.size() > 2 * streams_.all().size()) End(context, group);
    changed.emplace_back(stream.id, group);
  };
  if (legacy) contexts_[stream.context].legacy = stream.id;
  if (real) list(kOwn, stream.context);
  if (real && primary != 0) list(kInPrimary, primary);
  if (stream.IsOrderedWithLegacy() && !legacy) list(kBlocking, stream.context);
}

Position ContextEnds::End(Context& context, Group group) {
  LazyClock& lazy = group == kBlocking ? context.blocking : context.all;
  for (const auto& [id, listed_as] : lazy.changed) {
    if (streams_.Find(id) == nullptr) continue;
    Stream& stream = streams_.Get(id);
    stream.stale_in_ &= static_cast<uint8_t>(~(1U << listed_as));
    lazy.clock = lazy.clock.Joined(stream.End());
  }
  if (!lazy.changed.empty()) streams_.Prune(lazy.clock);
  lazy.changed.clear();
  return {{}, lazy.clock};
}

std::map<uint32_t, Position> ContextEnds::OfEveryContext() {
  std::map<uint32_t, Position> ends;
  for (auto& [id, context] : contexts_) ends[id] = End(context, kOwn);
  return ends;
}

Position ContextEnds::LegacyBarrier(const Stream& stream) {
  const auto context = stream.IsOrderedWithLegacy() ? contexts_.find(stream.context) : contexts_.end();
  if (context == contexts_.end()) return {};
  if (stream.kind == pb::STREAM_KIND_LEGACY) return End(context->second, kBlocking);
  const Stream* legacy = streams_.Find(context->second.legacy);
  return legacy != nullptr ? legacy->End() : Position{};
}

}  // namespace culprit
