// CUPTI takes one subscriber. A program's own client, such as torch.profiler, would be refused beside the shim, so the
// shim answers for CUPTI and passes on the callbacks that the client asks for. The client gets the handle of the shim's
// own subscription, so every other function that takes one works unaided.
#pragma once

#include <cupti_callbacks.h>

#include "shim/cupti/library.h"

namespace culprit::shim {

// How a client's call reached the shim, which tells the CUPTI that it was meant for.
struct CuptiCaller {
  const CuptiLibrary* looked_up = nullptr;  // through dlsym; or else, linked:
  const char* version = nullptr;
  const void* address = nullptr;

  [[nodiscard]] const CuptiLibrary* Library() const;
};

// Says once, on standard error, if the file that serves a client is older than the one that it opened.
void WarnIfOlder(const CuptiLibrary& serving, const CuptiLibrary& opened);

// Each stands for the CUPTI function of its name. api/generate.py and the list below have them too.
namespace answer {

using Handle = CUpti_SubscriberHandle;
using Domain = CUpti_CallbackDomain;

CUptiResult Subscribe(CuptiCaller caller, Handle* handle, CUpti_CallbackFunc callback, void* data);
CUptiResult SubscribeWith(CuptiCaller caller, Handle* handle, CUpti_CallbackFunc callback, void* data, void* options);
CUptiResult Unsubscribe(CuptiCaller caller, Handle handle);
CUptiResult EnableCallback(CuptiCaller caller, uint32_t enable, Handle handle, Domain domain, CUpti_CallbackId id);
CUptiResult EnableDomain(CuptiCaller caller, uint32_t enable, Handle handle, Domain domain);
CUptiResult EnableAllDomains(CuptiCaller caller, uint32_t enable, Handle handle);
CUptiResult GetCallbackState(CuptiCaller caller, uint32_t* enabled, Handle handle, Domain domain, CUpti_CallbackId id);
CUptiResult GetEnabledCallbacks(CuptiCaller caller, Handle handle, Domain domain, CUpti_CallbackId* buffer,
                                uint32_t* size, uint32_t* count);
CUptiResult Finalize(CuptiCaller caller);

}  // namespace answer

// The exported name, the answer, its parameters, and their names.
#define CULPRIT_CUPTI_ANSWERS(X)                                                                                      \
  X(cuptiSubscribe, Subscribe, (Handle * h, CUpti_CallbackFunc f, void* data), h, f, data)                            \
  X(cuptiSubscribe_v2, SubscribeWith, (Handle * h, CUpti_CallbackFunc f, void* data, void* o), h, f, data, o)         \
  X(cuptiUnsubscribe, Unsubscribe, (Handle h), h)                                                                     \
  X(cuptiEnableCallback, EnableCallback, (uint32_t on, Handle h, Domain d, uint32_t id), on, h, d, id)                \
  X(cuptiEnableDomain, EnableDomain, (uint32_t on, Handle h, Domain d), on, h, d)                                     \
  X(cuptiEnableAllDomains, EnableAllDomains, (uint32_t on, Handle h), on, h)                                          \
  X(cuptiGetCallbackState, GetCallbackState, (uint32_t * on, Handle h, Domain d, uint32_t id), on, h, d, id)          \
  X(cuptiGetEnabledCallbacks, GetEnabledCallbacks, (Handle h, Domain d, uint32_t * b, uint32_t * s, uint32_t * n), h, \
    d, b, s, n)                                                                                                       \
  X(cuptiFinalize, Finalize, ())

}  // namespace culprit::shim
