#include "collector/evidence/neighbours.h"

#include <algorithm>

#include "collector/evidence/pointers.h"

namespace culprit {
namespace {

// As they were when the work was enqueued: PyTorch frees a tensor as soon as its last kernel is queued.
std::vector<const Object*> BlocksOf(const ProcessModel& model, const Work& work) {
  const Lifetimes& blocks = model.state.memory().level(Level::kBlock);
  std::vector<const Object*> found;
  ForEachPointer(work, [&](const Pointer& pointer) {
    const Released* freed = blocks.ReleasedAt(pointer.address);
    const Object* block =
        freed != nullptr && freed->released_at > work.call.entered ? freed : blocks.LiveAt(pointer.address);
    if (block != nullptr && block->creation.entered < work.call.entered) found.push_back(block);
  });
  return found;
}

// Triton's launcher is installed code, whoever wrote the kernel. The line that launches it tells.
bool IsOwnKernel(const ProcessModel& model, const Work& work) {
  const Site& site = model.sites.Of(work.call);
  const std::string& name = model.definitions.Kernel(work.kernel).name();
  return work.kernel != 0 &&
         (!site.installed() || (site.own && site.frame.source.find(name + '[') != std::string::npos));
}

}  // namespace

const Work* OwnKernelBeside(const ProcessModel& model, const Work& victim) {
  constexpr uint64_t kMostCallsBetween = 2000;
  const std::vector<const Object*> damaged = BlocksOf(model, victim);
  const auto adjoins = [&](const Object* block) {
    return std::ranges::any_of(
        damaged, [&](const Object* other) { return block->end() == other->handle || other->end() == block->handle; });
  };
  const Work* latest = nullptr;
  for (const auto& [id, stream] : model.state.streams().all()) {
    stream.work.ForEach(0, UINT64_MAX, [&](const Work& work) {
      const uint64_t number = work.call.number;
      if (number >= victim.call.number || number + kMostCallsBetween < victim.call.number) return;
      if (latest != nullptr && latest->call.number > number) return;
      if (std::ranges::any_of(BlocksOf(model, work), adjoins) && IsOwnKernel(model, work)) latest = &work;
    });
  }
  return latest;
}

}  // namespace culprit
