// NVTX ranges. NVTX hands its calls to the library that NVTX_INJECTION64_PATH names.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstring>
#include <set>
#include <string>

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
  if (callbacks.GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) != 0) {
    set(NVTX_CBID_CORE_RangePushA, WithoutDomain<PushIn<const char*>, const char*>);
    set(NVTX_CBID_CORE_RangePushW, WithoutDomain<PushIn<const wchar_t*>, const wchar_t*>);
    set(NVTX_CBID_CORE_RangePushEx, WithoutDomain<PushIn<Event>, Event>);
    set(NVTX_CBID_CORE_RangePop, WithoutDomain<PopIn>);
    set(NVTX_CBID_CORE_RangeStartA, WithoutDomain<StartIn<const char*>, const char*>);
    set(NVTX_CBID_CORE_RangeStartW, WithoutDomain<StartIn<const wchar_t*>, const wchar_t*>);
    set(NVTX_CBID_CORE_RangeStartEx, WithoutDomain<StartIn<Event>, Event>);
    set(NVTX_CBID_CORE_RangeEnd, WithoutDomain<EndIn, uint64_t>);
  }
  if (callbacks.GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) != 0) {
    set(NVTX_CBID_CORE2_DomainRangePushEx, PushIn<Event>);
    set(NVTX_CBID_CORE2_DomainRangePop, PopIn);
    set(NVTX_CBID_CORE2_DomainRangeStartEx, StartIn<Event>);
    set(NVTX_CBID_CORE2_DomainRangeEnd, EndIn);
    set(NVTX_CBID_CORE2_DomainRegisterStringA, Register<const char*>);
    set(NVTX_CBID_CORE2_DomainRegisterStringW, Register<const wchar_t*>);
    set(NVTX_CBID_CORE2_DomainCreateA, WithoutDomain<Register<const char*>, const char*>);
    set(NVTX_CBID_CORE2_DomainCreateW, WithoutDomain<Register<const wchar_t*>, const wchar_t*>);
  }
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
