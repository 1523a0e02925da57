#include "collector/evidence/neighbours.h"

#include <algorithm>

#include "collector/evidence/blame.h"
#include "collector/evidence/pointers.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

// As they were when the work was enqueued: PyTorch frees a tensor as soon as its last kernel is queued.
std::vector<const Object*> BlocksOf(const ProcessModel& model, const Work& work) {
  const Lifetimes& blocks = model.state.memory().level(Level::kBlock);
  std::vector<const Object*> found;
  ForEachReadPointer(model, work, [&](const Pointer& pointer) {
    if (!protocol::MayBeAddress(pointer.address)) return;
    if (const Object* block = blocks.AliveAt(pointer.address, work.call.entered)) found.push_back(block);
  });
  return found;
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
      if (IsOwnKernel(model, work) && std::ranges::any_of(BlocksOf(model, work), adjoins)) latest = &work;
    });
  }
  return latest;
}

}  // namespace culprit
