// NVTX ranges. NVTX hands its calls to the library that NVTX_INJECTION64_PATH names.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstring>
#include <set>
#include <string>

#include "shim/cupti/nvtx_client.h"
#include "shim/guards/fork_guard.h"
#include "shim/stacks/utf8.h"
#include "shim/tracer/ranges.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxNameBytes = kMaxRangeNameBytes + 1;  // enough to tell that a name is too long

std::set<std::string>* registered_strings = nullptr;  // and domains; a handle is the address of one
std::atomic<uint64_t> last_range = 0;

std::string_view Text(const char* text) {
  return text != nullptr ? std::string_view(text, strnlen(text, kMaxNameBytes)) : "";
}

std::string Text(const wchar_t* text) {
  std::string result;
  for (; text != nullptr && *text != 0 && result.size() < kMaxNameBytes; ++text) {
    AppendUtf8(result, static_cast<uint32_t>(*text));
  }
  return result;
}

std::string Text(const nvtxEventAttributes_t* event) {
  if (event == nullptr) return {};
  if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) return std::string(Text(event->message.ascii));
  if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) return Text(event->message.unicode);
  const auto* registered = reinterpret_cast<const std::string*>(event->message.registered);
  return event->messageType == NVTX_MESSAGE_TYPE_REGISTERED && registered != nullptr ? *registered : "";
}

// Pushes and pops answer as they do with no tool attached.
template <typename Name>
int PushIn(const void* domain, Name name) {
  OpenRange(0, domain, Text(name));
  return NVTX_NO_PUSH_POP_TRACKING;
}

int PopIn(const void* domain) {
  CloseRange(0, domain);
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <typename Name>
uint64_t StartIn(const void* domain, Name name) {
  const uint64_t id = ++last_range;
  OpenRange(id, domain, Text(name));
  return id;
}

void EndIn(const void* domain, uint64_t id) {
  if (id != 0) CloseRange(id, domain);
}

template <typename Name>
const void* Register(const void* /*domain*/, Name name) {
  const ForkGuard guard;
  if (registered_strings == nullptr) registered_strings = new std::set<std::string>;
  return &*registered_strings->emplace(Text(name)).first;
}

template <auto kFunction, typename... Parameters>
auto WithoutDomain(Parameters... arguments) {
  return kFunction(nullptr, arguments...);
}

void Install(const NvtxExportTableCallbacks& callbacks) {
  using Event = const nvtxEventAttributes_t*;
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  const auto set = [&](unsigned id, auto* function) {
    if (id <= size && table[id] != nullptr) *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
#define CULPRIT_SET(module, name, ...) \
  set(NVTX_CBID_##module##_##name, ShownToClient<CUPTI_CBID_NVTX_nvtx##name, __VA_ARGS__>("nvtx" #name, &__VA_ARGS__))
  if (callbacks.GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) != 0) {
    CULPRIT_SET(CORE, RangePushA, WithoutDomain<PushIn<const char*>, const char*>);
    CULPRIT_SET(CORE, RangePushW, WithoutDomain<PushIn<const wchar_t*>, const wchar_t*>);
    CULPRIT_SET(CORE, RangePushEx, WithoutDomain<PushIn<Event>, Event>);
    CULPRIT_SET(CORE, RangePop, WithoutDomain<PopIn>);
    CULPRIT_SET(CORE, RangeStartA, WithoutDomain<StartIn<const char*>, const char*>);
    CULPRIT_SET(CORE, RangeStartW, WithoutDomain<StartIn<const wchar_t*>, const wchar_t*>);
    CULPRIT_SET(CORE, RangeStartEx, WithoutDomain<StartIn<Event>, Event>);
    CULPRIT_SET(CORE, RangeEnd, WithoutDomain<EndIn, uint64_t>);
  }
  if (callbacks.GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) != 0) {
    CULPRIT_SET(CORE2, DomainRangePushEx, PushIn<Event>);
    CULPRIT_SET(CORE2, DomainRangePop, PopIn);
    CULPRIT_SET(CORE2, DomainRangeStartEx, StartIn<Event>);
    CULPRIT_SET(CORE2, DomainRangeEnd, EndIn);
    CULPRIT_SET(CORE2, DomainRegisterStringA, Register<const char*>);
    CULPRIT_SET(CORE2, DomainRegisterStringW, Register<const wchar_t*>);
    CULPRIT_SET(CORE2, DomainCreateA, WithoutDomain<Register<const char*>, const char*>);
    CULPRIT_SET(CORE2, DomainCreateW, WithoutDomain<Register<const wchar_t*>, const wchar_t*>);
  }
#undef CULPRIT_SET
}

}  // namespace

}  // namespace culprit::shim

// Each library that uses NVTX has its own copy of it, and each copy calls this once.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  culprit::shim::Install(*callbacks);
  return 1;
}
