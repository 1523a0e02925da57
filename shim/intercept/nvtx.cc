#include "shim/intercept/nvtx.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "shim/process/tracer.h"
#include "shim/stacks/utf8.h"

namespace culprit::shim {
namespace {

constexpr size_t kMaxNameBytes = 1024;
constexpr size_t kMaxEarlyRanges = 1024;

struct EarlyRange {
  pthread_t thread;
  uint64_t id;
  uint64_t domain;
  std::string name;
};

struct Shared {
  std::mutex mutex;
  std::vector<EarlyRange> early;
  std::set<std::string> strings;  // registered strings and domains; a handle is the address of one
};

std::atomic<Shared*> shared = nullptr;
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

void WriteRange(Lane& lane, uint32_t kind, uint64_t id, uint64_t domain, std::string_view name) {
  lane.WriteTimed(kind, protocol::ClockNs(), name.size(), [&](Encoder& out) {
    out.Text(wire::Range::kName, name);
    out.Number(wire::Range::kId, id);
    out.Number(wire::Range::kDomain, domain);
  });
}

// A range with an id concerns every thread, so it goes into the trace as soon as there is one.
Recorder* RecorderFor(uint64_t id) { return id != 0 && RunningTracer() != nullptr ? ThisRecorder() : thread_recorder; }

void Open(uint64_t id, const void* domain, std::string_view name) {
  const KeepErrno keep_errno;
  if (Recorder* recorder = RecorderFor(id)) {
    WriteRange(recorder->lane(), wire::Record::kRangeStart, id, reinterpret_cast<uintptr_t>(domain), name);
    return;
  }
  Shared& state = *shared;
  const std::lock_guard lock(state.mutex);
  if (state.early.size() == kMaxEarlyRanges) state.early.erase(state.early.begin());
  state.early.push_back({pthread_self(), id, reinterpret_cast<uintptr_t>(domain), std::string(name)});
}

void Close(uint64_t id, const void* domain) {
  const KeepErrno keep_errno;
  if (Recorder* recorder = RecorderFor(id)) {
    WriteRange(recorder->lane(), wire::Record::kRangeEnd, id, reinterpret_cast<uintptr_t>(domain), {});
    return;
  }
  Shared& state = *shared;
  const std::lock_guard lock(state.mutex);
  const auto found = std::find_if(state.early.rbegin(), state.early.rend(), [&](const EarlyRange& range) {
    return range.id == id &&
           (id != 0 || (range.thread == pthread_self() && range.domain == reinterpret_cast<uintptr_t>(domain)));
  });
  if (found != state.early.rend()) state.early.erase(std::next(found).base());
}

// Pushes and pops answer as they do with no tool attached.
template <typename Name>
int PushIn(const void* domain, Name name) {
  Open(0, domain, Text(name));
  return NVTX_NO_PUSH_POP_TRACKING;
}

int PopIn(const void* domain) {
  Close(0, domain);
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <typename Name>
uint64_t StartIn(const void* domain, Name name) {
  const uint64_t id = ++last_range;
  Open(id, domain, Text(name));
  return id;
}

void EndIn(const void* domain, uint64_t id) {
  if (id != 0) Close(id, domain);
}

template <typename Name>
const void* Register(const void* /*domain*/, Name name) {
  Shared& state = *shared;
  const std::lock_guard lock(state.mutex);
  return &*state.strings.emplace(Text(name)).first;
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

void WriteEarlyRanges(Lane& lane) {
  Shared* state = shared;
  if (state == nullptr) return;
  const std::lock_guard lock(state->mutex);
  std::erase_if(state->early, [&](const EarlyRange& range) {
    if (range.id == 0 && range.thread != pthread_self()) return false;
    WriteRange(lane, wire::Record::kRangeStart, range.id, range.domain, range.name);
    return true;
  });
}

void AbandonEarlyRanges() {
  if (shared != nullptr) shared = new Shared;
}

}  // namespace culprit::shim

// Each library that uses NVTX has its own copy of it, and each copy calls this once.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  using culprit::shim::Shared;
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  auto* state = new Shared;
  if (Shared* none = nullptr; !culprit::shim::shared.compare_exchange_strong(none, state)) delete state;
  culprit::shim::Install(*callbacks);
  return 1;
}
