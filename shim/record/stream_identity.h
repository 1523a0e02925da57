// Finds the stream that a call names, and follows streams and captures as calls begin and end them.
#pragma once

#include <cstdint>

#include "shim/progress/streams.h"
#include "shim/record/open_call.h"

namespace culprit::shim {

class StreamIdentity {
 public:
  StreamIdentity(Streams& streams, uint32_t thread) : streams_(streams), thread_(thread) {}

  // Sets the call's stream, unless the handle is unknown.
  void Enter(OpenCall& call);

  // Gives a call that is not understood the stream of a call inside it.
  void Adopt(OpenCall& call, const Api& inner, uint64_t handle);

  // Before the driver destroys the call's stream.
  void Forget(OpenCall& call);

  // Sets the stream where only the call's success has shown it: a new one, or one that has joined a capture.
  void Exit(OpenCall& call, bool succeeded);

  [[nodiscard]] uint32_t thread() const { return thread_; }

 private:
  [[nodiscard]] StreamName NameOf(const Api& api, Context* context, uint64_t handle) const;

  Streams& streams_;
  const uint32_t thread_;
};

}  // namespace culprit::shim
