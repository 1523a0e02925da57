// Running out of memory: who held it, and the cure that fits.
#include "viewer/wording/draft.h"

namespace culprit {

void WordHolders(const fact::Failure& facts, Draft& draft) {
  for (const fact::Holder& holder : facts.holders()) {
    if (!holder.has_creation()) {
      draft.Evidence("{} held by installed code's pools and caches, whose users culprit cannot see",
                     Bytes(holder.bytes()));
    } else if (holder.blocks()) {
      draft.Evidence("{} held by {} from {}", Bytes(holder.bytes()),
                     Count(holder.count(), facts.has_refusal() ? "tensor" : "block"), draft.At(holder.creation()));
    } else {
      draft.Evidence("{} held by {} from {}", Bytes(holder.bytes()), Count(holder.count(), "allocation"),
                     draft.CallAt(holder.creation()));
    }
  }
}

void WordRefusal(const fact::Failure& facts, Draft& draft) {
  const fact::Refusal& pool = facts.refusal();
  draft.Message("PyTorch ran out of memory for a tensor of {}", Bytes(pool.bytes()));
  const std::string room = pool.capped() ? "the process's own limit refused more (set_per_process_memory_fraction)"
                           : facts.call().has_free_device_bytes()
                               ? Format("{} of the GPU's {} were free", Bytes(facts.call().free_device_bytes()),
                                        Bytes(facts.device().memory_bytes()))
                               : "CUDA refused more";
  draft.Evidence("tensors held {}, {} were cached but unusable, and {}", Bytes(pool.live_bytes()),
                 Bytes(pool.cached_bytes()), room);
  WordHolders(facts, draft);
  for (const fact::Holder& pin : pool.pins()) {
    draft.Evidence("{} of the cache are pinned by {} ({}) from {}", Bytes(pin.unusable_bytes()),
                   Count(pin.count(), "small tensor"), Bytes(pin.bytes()), draft.At(pin.creation()));
  }
  if (!facts.gave_up()) draft.Evidence("the program went on");
  if (facts.exceeds_gpu())
    return draft.Advise(
        "this tensor alone is larger than the GPU: look for a wrong shape or an unintended broadcast, or work in "
        "pieces");
  const uint64_t own = pool.live_bytes() + pool.cached_bytes() + facts.call().free_device_bytes();
  if (facts.call().has_free_device_bytes() && own < facts.device().memory_bytes() / 2 &&
      pool.bytes() < facts.device().memory_bytes() - own) {
    return draft.Advise("most of the GPU's memory is outside PyTorch's pool: look for other processes with nvidia-smi");
  }
  switch (pool.cause()) {
    case fact::Refusal::FRAGMENTED:
      return draft.Advise(
          "the cache is fragmented: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or make the small tensors "
          "first");
    case fact::Refusal::KEPT:
      return draft.Advise(
          "one operation's results pile up. If you keep outputs or losses, keep .detach() or .item(), or run under "
          "torch.no_grad(); if they are the layers of one step, use a smaller batch or activation checkpointing");
    case fact::Refusal::TOO_LARGE:
      return draft.Advise(
          "what is alive and this tensor do not fit together: use a smaller batch, a narrower dtype or activation "
          "checkpointing");
  }
}

}  // namespace culprit
