#include "shim/cupti/lookup.h"

#include <dlfcn.h>

#include <atomic>
#include <string_view>

#include "shim/cupti/client.h"
#include "shim/cupti/subscriber.h"
#include "shim/guards/keep_errno.h"
#include "shim/guards/spare_stack.h"
#include "shim/loader/resolve.h"

namespace culprit::shim {
namespace {

std::atomic<const CuptiLibrary*> serving = nullptr;

template <auto kAnswer, typename... Parameters>
void* Bound(CUptiResult (* /*signature*/)(CuptiCaller, Parameters...)) {
  return reinterpret_cast<void*>(+[](Parameters... arguments) { return kAnswer({serving}, arguments...); });
}

void* AnswerFor(std::string_view wanted) {
#define CULPRIT_MATCH(name, function, ...) \
  if (wanted == #name) return Bound<answer::function>(answer::function);
  CULPRIT_CUPTI_ANSWERS(CULPRIT_MATCH)
#undef CULPRIT_MATCH
  return nullptr;
}

void* LookUp(void*& handle, const char* name, const void* caller) {
  void* symbol = dlsym(handle, name);
  if (symbol == nullptr && handle == RTLD_DEFAULT) symbol = FindAmongDependencies(caller, name);
  // Without a driver there is nothing to share, and CUPTI 13.2 crashes when it is asked for its version.
  if (symbol == nullptr || dlopen("libcuda.so.1", RTLD_LAZY) == nullptr) return nullptr;
  const CuptiLibrary* opened = CuptiDefining(symbol);
  if (opened == nullptr || InSameObject(caller, symbol)) return nullptr;
  const CuptiLibrary& cupti = SettleCupti(*opened);
  serving = &cupti;
  WarnIfOlder(cupti, *opened);
  const bool offered = cupti.Find(name) != nullptr;
  // A function that has been dropped stays the client's own. One that is yet to come is missing, as clients expect.
  if (offered || cupti.version < opened->version) handle = cupti.handle;
  return offered ? AnswerFor(name) : nullptr;
}

}  // namespace

void* LookUpCupti(void*& handle, const char* name, const void* caller) {
  const KeepErrno keep_errno;
  if (handle == RTLD_NEXT || InSameObject(caller, &serving) || !WantsCupti()) return nullptr;
  void* symbol = nullptr;
  WithRoomyStack([&] { symbol = LookUp(handle, name, caller); });
  dlerror();  // NOLINT(concurrency-mt-unsafe): per thread; the program must not find our error
  return symbol;
}

}  // namespace culprit::shim
