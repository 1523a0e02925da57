// The shim's subscription to CUPTI's callbacks, which see static runtimes, closed libraries and the driver.
#pragma once

#include <cupti_callbacks.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "shim/api/api.h"
#include "shim/cupti/library.h"

namespace culprit::shim {

// For each API slot: whether a callback will record the call, so that its wrapper need not.
extern std::array<std::atomic<bool>, kApiSlots> recorded_by_callback;

// The runtime refuses a call in a host function before any callback, so only the wrapper sees that. Other refusals with
// the same error set this, for their wrapper to clear.
inline thread_local bool refusal_had_callback = false;

struct Subscription {
  const CuptiLibrary* cupti = nullptr;
  CUpti_SubscriberHandle handle = nullptr;
};

// All null unless callbacks reach the shim.
Subscription LiveSubscription();

// Whether the shim has a subscription, or may yet take one.
bool WantsCupti();

// The one file that is to serve the shim and all clients: the one in use, or else the best that is known once a client
// has opened `opened`. The choice stands from then on.
const CuptiLibrary& SettleCupti(const CuptiLibrary& opened);

// Subscribes, unless that has been tried. Returns whether the shim holds the subscription.
bool Attach();

// For when the driver started without calling us.
void AttachIfDriverStarted();

// Leaves a getter to its wrapper, which sees it for a fraction of a callback's cost.
void DropCallback(const Api& api);
void RestoreCallback(const Api& api);

// Asks CUPTI for a callback, or a whole domain, on behalf of the program's own CUPTI client. One of the driver's
// stays on, unheard by the client, for the reason that Tracer::MayDropDriverCallbacks gives.
void EnableForClient(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool enable);
void EnableDomainForClient(CUpti_CallbackDomain domain, bool enable);

}  // namespace culprit::shim
