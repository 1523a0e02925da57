#include "shim/pools/nvtx_memory.h"

#define NVTX_NO_IMPL
#if __has_include(<nvtx3/nvToolsExtMem.h>)
#include <nvtx3/nvToolsExtMem.h>

#include <map>
#include <vector>

#include "shim/guards/fork_guard.h"
#include "shim/tracer/tracer.h"

namespace culprit::shim {
namespace {

using Range = nvtxMemVirtualRangeDesc_t;

// Used under a ForkGuard. A handle is the address of its region, or the number of its heap.
struct Described {
  std::map<uint64_t, uint64_t> regions;  // their sizes
  std::map<uint64_t, Range> heaps;
  uint64_t last_heap = 0;
};

Described& State() {
  static auto* const state = new Described;
  return *state;
}

uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

void Record(uint32_t kind, Block block) {
  if (RunningTracer() == nullptr) return;
  const KeepErrno keep_errno;
  if (Recorder* recorder = ThisRecorder()) recorder->WriteBlock(kind, block, {&block});
}

// Frees the regions that start in the range.
void Free(uint64_t address, uint64_t bytes) {
  std::vector<Block> freed;
  {
    const ForkGuard guard;
    auto& regions = State().regions;
    for (auto at = regions.lower_bound(address); at != regions.end() && at->first - address < bytes;
         at = regions.erase(at))
      freed.push_back({.address = at->first, .bytes = at->second, .described = true});
  }
  for (const Block& block : freed) Record(wire::Record::kBlockFreed, block);
}

void Make(const Range& range) {
  Free(AddressOf(range.ptr), 1);
  if (range.size == 0) return;
  {
    const ForkGuard guard;
    State().regions[AddressOf(range.ptr)] = range.size;
  }
  Record(wire::Record::kBlockMade, {.address = AddressOf(range.ptr), .bytes = range.size, .described = true});
}

template <typename Element>
const Element& ElementOf(const void* elements, size_t element_size, size_t index) {
  return *reinterpret_cast<const Element*>(static_cast<const char*>(elements) + index * element_size);
}

nvtxMemHeapHandle_t RegisterHeap(nvtxDomainHandle_t /*domain*/, const nvtxMemHeapDesc_t* heap) {
  if (heap == nullptr || heap->type != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || heap->typeSpecificDesc == nullptr)
    return nullptr;
  const Range range = *static_cast<const Range*>(heap->typeSpecificDesc);
  // A pool inside another's block: the inner blocks are the ones that the program uses.
  if (heap->usage == NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR) Free(AddressOf(range.ptr), range.size);
  const ForkGuard guard;
  State().heaps[++State().last_heap] = heap->usage == NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR ? range : Range{};
  return reinterpret_cast<nvtxMemHeapHandle_t>(State().last_heap);
}

template <bool kForget>
void EmptyHeap(nvtxDomainHandle_t /*domain*/, nvtxMemHeapHandle_t handle) {
  Range range{};
  {
    const ForkGuard guard;
    const auto heap = State().heaps.find(AddressOf(handle));
    if (heap == State().heaps.end()) return;
    range = heap->second;
    if (kForget) State().heaps.erase(heap);
  }
  Free(AddressOf(range.ptr), range.size);
}

// The regions of a heap that only describes a layout are parts of one object, and no blocks.
bool IsLayout(nvtxMemHeapHandle_t handle) {
  const ForkGuard guard;
  const auto heap = State().heaps.find(AddressOf(handle));
  return heap != State().heaps.end() && heap->second.size == 0;
}

void RegisterRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS || IsLayout(batch->heap)) return;
  for (size_t i = 0; i < batch->regionCount; ++i) {
    const auto& range = ElementOf<Range>(batch->regionDescElements, batch->regionDescElementSize, i);
    Make(range);
    if (batch->regionHandleElementsOut != nullptr)
      batch->regionHandleElementsOut[i] = reinterpret_cast<nvtxMemRegionHandle_t>(AddressOf(range.ptr));
  }
}

void ResizeRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsResizeBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  for (size_t i = 0; i < batch->regionDescCount; ++i)
    Make(ElementOf<Range>(batch->regionDescElements, batch->regionDescElementSize, i));
}

void UnregisterRegions(nvtxDomainHandle_t /*domain*/, const nvtxMemRegionsUnregisterBatch_t* batch) {
  for (size_t i = 0; batch != nullptr && i < batch->refCount; ++i)
    Free(AddressOf(ElementOf<nvtxMemRegionRef_t>(batch->refElements, batch->refElementSize, i).pointer), 1);
}

}  // namespace

bool ServeNvtxMemory(uint16_t version, std::span<intptr_t> slots) {
  if (version != NVTX_EXT_COMPATID_MEM || !GetSettings().tensors) return false;
  const auto set = [&](size_t id, auto* function) {
    if (id < slots.size()) slots[id] = reinterpret_cast<intptr_t>(function);
  };
  set(NVTX3EXT_CBID_nvtxMemHeapRegister, &RegisterHeap);
  set(NVTX3EXT_CBID_nvtxMemHeapUnregister, &EmptyHeap<true>);
  set(NVTX3EXT_CBID_nvtxMemHeapReset, &EmptyHeap<false>);
  set(NVTX3EXT_CBID_nvtxMemRegionsRegister, &RegisterRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsResize, &ResizeRegions);
  set(NVTX3EXT_CBID_nvtxMemRegionsUnregister, &UnregisterRegions);
  return true;
}

}  // namespace culprit::shim
#endif
