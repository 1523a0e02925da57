// NVTX's extensions. An older toolkit lacks their headers, and a shim built with it declines them.
#define NVTX_NO_IMPL
#if __has_include(<nvtx3/nvToolsExtMem.h>)
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <span>

#include "shim/pools/nvtx_memory.h"
#include "shim/tracer/ranges.h"

namespace culprit::shim {
namespace {

// The name is in the payload, which is not read. The range is still needed, for its pop.
template <int kAnswer>
int Push(nvtxDomainHandle_t domain, const nvtxPayloadData_t* /*payloads*/, size_t /*count*/) {
  OpenRange(0, domain, {});
  return kAnswer;
}

template <int kAnswer>
int Pop(nvtxDomainHandle_t domain, const nvtxPayloadData_t* /*payloads*/, size_t /*count*/) {
  CloseRange(0, domain);
  return kAnswer;
}

void End(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtxPayloadData_t* /*payloads*/, size_t /*count*/) {
  if (id != 0) CloseRange(id, domain);
}

uint8_t IsEnabled(nvtxDomainHandle_t /*domain*/) { return 0; }

// A plain range can be ended with a payload, as NCCL's are. Each version gets the answers that it gives without a tool.
bool ServePayloads(uint16_t version, std::span<intptr_t> slots) {
  const bool old = version == 0x0103;
  if ((!old && version != 0x0104) || slots.size() <= NVTX3EXT_CBID_nvtxDomainIsEnabled) return false;
  const auto set = [&](size_t id, auto* function) { slots[id] = reinterpret_cast<intptr_t>(function); };
  set(NVTX3EXT_CBID_nvtxRangePushPayload, old ? &Push<-1> : &Push<NVTX_NO_PUSH_POP_TRACKING>);
  set(NVTX3EXT_CBID_nvtxRangePopPayload, old ? &Pop<-1> : &Pop<NVTX_NO_PUSH_POP_TRACKING>);
  set(NVTX3EXT_CBID_nvtxRangeEndPayload, &End);
  if (!old) set(NVTX3EXT_CBID_nvtxDomainIsEnabled, &IsEnabled);
  return true;
}

bool Serve(const nvtxExtModuleInfo_t& module) {
  if (module.segmentsCount == 0) return false;
  const std::span slots(module.segments->functionSlots, module.segments->slotCount);
  return (module.moduleId == NVTX_EXT_MODULEID_MEM && ServeNvtxMemory(module.compatId, slots)) ||
         (module.moduleId == NVTX_EXT_PAYLOAD_MODULEID && ServePayloads(module.compatId, slots));
}

}  // namespace
}  // namespace culprit::shim

// NVTX calls this once for each extension that a library uses.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t* module) {
  return module != nullptr && culprit::shim::Serve(*module) ? 1 : 0;
}
#else
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(void* /*module*/) { return 0; }
#endif
