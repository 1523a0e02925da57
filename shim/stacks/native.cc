#include "shim/stacks/native.h"

#include <pthread.h>

#include <array>
#include <bit>
#include <span>

#include "shim/protocol/careful_read.h"
#include "shim/protocol/wire.h"

// The linker's marks for the start and the end of this library's code.
extern "C" const char __ehdr_start[], __etext[];  // NOLINT

namespace culprit::shim {
namespace {

struct StackReader {
  uintptr_t low;
  uintptr_t span;  // zero on a foreign stack

  [[gnu::no_sanitize_address, gnu::no_sanitize_thread]] bool Read(uintptr_t address, uintptr_t& value) const {
    if (address - low < span) [[likely]] {
      value = *reinterpret_cast<const uintptr_t*>(address);
      return true;
    }
    // On a stack that is not the thread's own (a fiber's, a signal stack) the limits are unknown.
    const auto copy = span == 0 ? protocol::ReadCarefully<uintptr_t>(address) : std::nullopt;
    if (copy) value = *copy;
    return copy.has_value();
  }
};

}  // namespace

StackBounds StackBounds::OfThisThread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(low), reinterpret_cast<uintptr_t>(low) + size};
}

[[gnu::noinline, gnu::hot]] uint32_t NativeStacks::Capture(const StackBounds& bounds, Origin origin, StackMemo& memo) {
  uintptr_t pc = 0;
  uintptr_t sp = 0;
  uintptr_t fp = 0;
  asm volatile("mov %%rbp, %2\n\tmov %%rsp, %1\n\tlea 0(%%rip), %0" : "=r"(pc), "=r"(sp), "=r"(fp));
  const bool own_stack = sp >= bounds.low && sp + sizeof sp < bounds.high;
  const StackReader stack{sp, own_stack ? bounds.high - sp - (sizeof sp - 1) : 0};
  auto first_frame = reinterpret_cast<uintptr_t>(origin.frame);
  if (own_stack && first_frame >= bounds.high) first_frame = 0;

  const StackMemo::Start start{sp, first_frame, reinterpret_cast<uintptr_t>(origin.function)};
  const uint32_t generation = generation_.load(std::memory_order_acquire);
  if (const uint32_t id = own_stack ? memo.Find(start, generation) : 0) [[likely]]
    return id;
  StackMemo::Words& words = memo.scratch().words;
  auto& pcs = memo.scratch().pcs;
  words.Restart(sp);
  uintptr_t fp_slot = 0;  // where `fp` was read from; zero while it is still the register's own value

  size_t depth = 0;
  uint64_t hash = 0;
  const auto keep = [&](uintptr_t address) {
    pcs[depth++] = address;
    hash = MixHash(hash, address);
  };
  if (origin.function != nullptr) keep(reinterpret_cast<uintptr_t>(origin.function) + 1);

  while (depth < pcs.size()) {
    const uint64_t cached = rules_.Find(pc);
    const FrameRule rule = cached != 0 ? std::bit_cast<FrameRule>(cached) : LearnRule(pc);
    uintptr_t caller_sp = (rule.base == FrameRule::kStackPointer ? sp : fp) + static_cast<uintptr_t>(rule.offset);
    bool goes_on = rule.base != FrameRule::kEnd;
    if (goes_on && rule.base != FrameRule::kStackPointer && fp_slot != 0) words.Add(fp_slot);
    if (rule.base == FrameRule::kSavedAtFramePointer) [[unlikely]] {
      const uintptr_t saved_at = caller_sp;
      goes_on = stack.Read(saved_at, caller_sp) && stack.Read(fp_slot = fp, fp);
      goes_on ? words.Add(saved_at) : words.Spoil();
    } else if (goes_on && rule.saved_frame_pointer != 0) {
      goes_on = stack.Read(fp_slot = caller_sp + static_cast<uintptr_t>(rule.saved_frame_pointer), fp);
    }
    if (!rule.own && (caller_sp > first_frame || !goes_on)) keep(pc);
    if (!goes_on || caller_sp <= sp || !stack.Read(caller_sp - sizeof pc, pc) || pc == 0) break;
    // CUPTI's and the driver's frames are left out, so of them only the way back into the CUDA function counts.
    if (caller_sp <= first_frame) words.Restart(start.sp);
    words.Add(caller_sp - sizeof pc);
    sp = caller_sp;
  }

  hash |= 1;
  auto id = static_cast<uint32_t>(ids_.Find(hash));
  if (id == 0) id = Define(hash, pcs.data(), depth);
  if (own_stack && id != 0) memo.Add(start, words, id);
  return id;
}

void NativeStacks::OnUnload() {
  const std::lock_guard lock(mutex_);
  RefreshModules();
}

void NativeStacks::RefreshModules() {
  if (!modules_.Refresh()) return;
  rules_.Clear();
  ids_.Clear();
  ++generation_;
}

FrameRule NativeStacks::LearnRule(uintptr_t pc) {
  FrameRule rule = FindFrameRule(pc);
  rule.own = pc >= reinterpret_cast<uintptr_t>(__ehdr_start) && pc <= reinterpret_cast<uintptr_t>(__etext);
  const std::lock_guard lock(mutex_);
  RefreshModules();
  rules_.Set(pc, std::bit_cast<uint64_t>(rule));
  return rule;
}

uint32_t NativeStacks::Define(uint64_t hash, const uintptr_t* pcs, size_t depth) {
  const std::lock_guard lock(mutex_);
  RefreshModules();
  if (depth == protocol::kMaxStackDepth) definitions_.NoteLimit(wire::Limit::kStackDepth);
  if (const uint64_t id = ids_.Find(hash)) return static_cast<uint32_t>(id);
  const bool written = definitions_.Write(wire::Record::kStack, depth * Encoder::kMaxNumberBytes, [&](Encoder& out) {
    out.Number(wire::Stack::kId, ++last_id_);
    out.Packed(wire::Stack::kPc, std::span(pcs, depth));
  });
  if (!written) return 0;
  ids_.Set(hash, last_id_);
  return last_id_;
}

}  // namespace culprit::shim
