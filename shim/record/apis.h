// Numbers the functions that a process uses, in the order of first use, so that the common ones take one byte.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "shim/api/api.h"
#include "shim/transport/definitions.h"

namespace culprit::shim {

class Apis {
 public:
  explicit Apis(Definitions& definitions) : definitions_(definitions) {}

  uint32_t Id(const Api& api) {
    const uint32_t id = ids_[api.slot].load(std::memory_order_acquire);
    return id != 0 ? id : Define(api);
  }

 private:
  [[gnu::cold, gnu::noinline]] uint32_t Define(const Api& api) {
    const std::lock_guard lock(mutex_);
    if (ids_[api.slot] != 0) return ids_[api.slot];
    const bool written = definitions_.Write(wire::Record::kApi, api.name.size(), [&](Encoder& out) {
      out.Number(wire::Api::kId, ++last_id_);
      out.Text(wire::Api::kName, api.name.data());
      out.Number(wire::Api::kDriver, api.driver);
      out.Number(wire::Api::kOp, api.op);
      out.Number(wire::Api::kResource, api.resource);
      out.Number(wire::Api::kWaits, api.waits);
      out.Number(wire::Api::kAsynchronous, api.takes_stream);
      out.Number(wire::Api::kPeerAccess, api.peer_access);
      out.Number(wire::Api::kOutlivesContext, api.outlives_context);
      out.Number(wire::Api::kImported, api.imported);
      out.Number(wire::Api::kMustBeReady, api.must_be_ready);
    });
    return ids_[api.slot] = written ? last_id_ : 0;
  }

  Definitions& definitions_;
  std::array<std::atomic<uint32_t>, kApiSlots> ids_{};
  std::mutex mutex_;
  uint32_t last_id_ = 0;
};

}  // namespace culprit::shim
