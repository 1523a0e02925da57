// The lanes of a process's threads. A thread that ends hands its lane on, so that short-lived threads cost no files.
#pragma once

#include <mutex>
#include <vector>

#include "shim/protocol/wire.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

class LanePool {
 public:
  LanePool(Folder& folder, Definitions& definitions) : folder_(folder), definitions_(definitions) {}

  Lane& Take() {
    const std::lock_guard lock(mutex_);
    if (spare_.empty()) {
      const auto id = static_cast<uint32_t>(all_.size() + 1);
      spare_.push_back(all_.emplace_back(new Lane(folder_, id)));
      definitions_.Write(wire::Record::kLane, 0, [&](Encoder& out) { out.Number(wire::Lane::kId, id); });
    }
    Lane& lane = *spare_.back();
    spare_.pop_back();
    return lane;
  }

  void GiveBack(Lane& lane) {
    const std::lock_guard lock(mutex_);
    spare_.push_back(&lane);
  }

  template <typename Visit>
  void ForEach(Visit visit) {
    const std::lock_guard lock(mutex_);
    for (const Lane* lane : all_) visit(*lane);
  }

 private:
  Folder& folder_;
  Definitions& definitions_;
  std::mutex mutex_;
  std::vector<Lane*> all_;
  std::vector<Lane*> spare_;
};

}  // namespace culprit::shim
