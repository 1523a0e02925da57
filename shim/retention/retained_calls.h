// Copies of the records that made today's objects and graphs, so that a trace can drop its old calls and still show
// them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "shim/api/api.h"
#include "shim/protocol/object_key.h"
#include "shim/transport/lane.h"

namespace culprit::shim {

struct KeptCall {
  uint32_t tid = 0;
  uint32_t context = 0;
  Tape tape;
  uint64_t order = 0;
  std::vector<std::shared_ptr<KeptCall>> needs;  // the calls without which this one's object would be misread
  std::shared_ptr<KeptCall> update;              // of an executable graph: these two are the latest of their kind
  std::shared_ptr<KeptCall> edit;
  std::shared_ptr<KeptCall>
      earlier_reference;  // of a counted object: the creation that remains when this one is released
};

class RetainedCalls {
 public:
  using Kept = std::shared_ptr<KeptCall>;
  using Key = protocol::ObjectKey;
  using Taken = std::vector<std::pair<Key, Kept>>;

  static bool Wants(const Api& api);

  // Before a release is given its time, so that no checkpoint holds an object whose release lies before it.
  void Take(const Api& api, const Arguments& arguments, Taken& taken);
  void Restore(Taken& taken);

  // A call that succeeded. `capture` is that of its stream, and `taken` what it released.
  void Add(const Api& api, const Arguments& arguments, uint64_t capture, const Taken& taken, Kept call);
  void AddReset(uint32_t context, const Kept& call);
  void AbandonCapture(uint64_t capture);

  // Writes every call that is still needed, and returns the time at which that was so.
  uint64_t WriteTo(Lane& lane);

 private:
  [[nodiscard]] Kept Find(Resource resource, uint64_t handle) const;

  std::mutex mutex_;
  std::map<Key, Kept> objects_;
  std::map<uint64_t, std::vector<Kept>> captures_;
  Kept blind_edit_;
  uint64_t calls_ = 0;
};

}  // namespace culprit::shim
