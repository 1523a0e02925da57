// The ends of groups of streams that CUDA waits for together: a context's, and its blocking ones.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "collector/ingest/definitions.h"
#include "collector/state/stream.h"

namespace culprit {

class Streams;

// Each group's clock is brought up to date only when it is asked for, and only with the streams that have changed.
class ContextEnds {
 public:
  ContextEnds(const Definitions& definitions, Streams& streams) : definitions_(definitions), streams_(streams) {}

  void NoteChange(Stream& stream) {
    if (stream.stale_in_ != kEveryGroup) List(stream);
  }

  // A primary context's end covers its green contexts.
  Position OfContext(uint32_t context) { return End(contexts_[context], kOwn); }
  std::map<uint32_t, Position> OfEveryContext();

  // What the legacy stream's rules put before whatever enters this stream next.
  Position LegacyBarrier(const Stream& stream);

  void Forget(uint32_t context) { contexts_.erase(context); }

 private:
  enum Group : uint8_t { kOwn, kBlocking, kInPrimary };
  static constexpr uint8_t kEveryGroup = 7;

  struct LazyClock {
    Clock clock;
    std::vector<std::pair<uint32_t, Group>> changed;
  };

  struct Context {
    LazyClock all;
    LazyClock blocking;
    uint32_t legacy = 0;
  };

  void List(Stream& stream);
  Position End(Context& context, Group group);

  const Definitions& definitions_;
  Streams& streams_;
  std::map<uint32_t, Context> contexts_;
};

}  // namespace culprit
