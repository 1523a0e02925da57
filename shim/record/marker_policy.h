// Gives work its ticket, and decides which work is followed by a progress marker.
//
// With an interval above one, most work has none. It then gets one late, before a call whose judgement needs it: one
// that can block, one that frees memory without waiting, and one that puts something else behind it in its stream. A
// late marker must order nothing anew. So it is added ahead of a change between the legacy stream and the streams that
// it orders (legacy_barrier.h), and never after one.
//
// With an interval of one, a kernel's progress word takes its marker's place where it can. That includes the kernels
// with which the driver does most memsets and copies on the device; one that it does otherwise leaves no new word,
// and keeps its marker unless a kernel is expected behind it (memset_pairs.h).
//
// With any interval, a marker behind the program's code, or behind a wait, needs a channel that it may block
// (progress/channels.h). Without one it is crowded out, and added late in the same way: once there is a channel, or
// ahead of what would wait for that work anyway.
//
// A marker behind a kernel that triggers a dependent launch would keep that launch from starting early. So it is
// always late, and only comes ahead of a call that waits for the kernel's end.
//
// A marker behind finished work must not make a query find its stream busy. So the host passes it, where a call has
// blocked until its stream was idle. Otherwise a query first gives such a marker time to pass, and the marker that it
// needs itself comes after it.
#pragma once

#include <cstdint>

#include "shim/record/legacy_barrier.h"
#include "shim/record/memset_pairs.h"
#include "shim/record/open_call.h"
#include "shim/record/recording.h"

namespace culprit::shim {

class MarkerPolicy {
 public:
  MarkerPolicy(Recording& recording, Lane& lane, uint32_t thread)
      : recording_(recording),
        lane_(lane),
        thread_(thread),
        sparse_(recording.settings.marker_interval > 1),
        uses_words_(recording.settings.marker_interval == 1 && recording.settings.progress_words) {}

  // Before the capture counts as open: from then on a marker might be captured, or break the capture.
  void BeforeCapture(const OpenCall& call) { MarkOtherStreams(call, Awaited::kAll, false, nullptr); }

  // Adds the markers that earlier work still lacks, if this call needs them.
  [[gnu::always_inline]] void CatchUp(OpenCall& call) {
    call.paired_memset = memsets_.Close(call);
    if (call.api->op == Op::kQueryStream) [[unlikely]]
      return BeforeQuery(call);
    const Context* const crossed = barrier_.Enter(call);
    const bool owed = call.stream != nullptr && (call.stream->deferred || call.stream->crowded_out);
    if (sparse_ || owed || recording_.streams.unmarked().Any()) [[unlikely]]
      MarkLate(call, crossed);
  }

  static void TakeTicket(OpenCall& call) {
    if (call.stream != nullptr && call.is_work) [[likely]]
      call.ticket = call.stream->turnstile.TakeTicket();
  }

  // After TakeTicket. A first launch may run kernels of the driver's own, and a per-thread stream has no handle.
  void BeforeWork(OpenCall& call) const {
    if (!uses_words_ || call.ticket <= 1 || call.can_block) [[unlikely]]
      return;
    if (call.api->op != Op::kLaunch && !IsFlatTransfer(call)) [[unlikely]]
      return;
    const wire::StreamKind kind = call.stream->kind.load(std::memory_order_relaxed);
    if (kind == wire::StreamKind::kPerThread || kind == wire::StreamKind::kCapture) [[unlikely]]
      return;
    const uint64_t first_covered = call.paired_memset + 1 == call.ticket ? call.paired_memset : call.ticket;
    // A transfer may have no word, so it can prove none.
    call.may_use_word = call.stream->marked + 1 == first_covered && !recording_.markers.words().stopped() &&
                        (call.api->op == Op::kLaunch || call.stream->words.trusted);
    if (call.may_use_word) [[likely]]
      call.word_before = Words::Peek(*call.stream);
  }

  // Once a stream is gone, only a marker tells how its work ends.
  void BeforeDestruction(const OpenCall& call);

  struct Choice {
    uint64_t marker = 0;  // its value
    bool by_word = false;
  };

  // Finish must follow once the call's exit has been written.
  Choice Exit(const OpenCall& call, bool succeeded) {
    barrier_.Exit(call);
    return call.ticket != 0 ? Choose(call, succeeded) : Choice{};
  }
  void Finish(const OpenCall& call, Choice choice, uint32_t result) {
    if (choice.by_word) [[likely]] {
      call.stream->turnstile.Leave();
    } else if (choice.marker != 0) {
      MarkBehind(call, choice.marker);
    } else if (result == CUDA_ERROR_NOT_READY && call.stream != nullptr) {
      MarkOwnStream(call);
    }
  }

 private:
  // The other streams that get their late markers whether or not there are channels for them.
  enum class Awaited : uint8_t { kNone, kOrderedWithLegacy, kAll };

  // Other transfers may be done in parts, of which the last kernel need not be the last.
  static bool IsFlatTransfer(const OpenCall& call) {
    const Arguments& arguments = call.arguments;
    return call.api->traits().transfer && arguments.handle != 0 && !arguments.bytes_unknown &&
           arguments.handle_span == 0 && arguments.source_span == 0 && arguments.list_kind == ListKind::kNone;
  }

  [[nodiscard]] bool IsLate(const Stream& stream) const {
    return sparse_ || stream.crowded_out || stream.trigger_thread != 0;
  }
  [[nodiscard]] bool CanMark(const Stream& stream) const;
  [[nodiscard]] bool WantsMarker(const OpenCall& call) const;
  [[nodiscard]] bool NeedsOwnStream(const OpenCall& call) const;
  [[nodiscard]] bool OutlastsTrigger(const OpenCall& call, const Stream& stream, bool awaited) const;
  [[nodiscard]] bool MayBlock(Stream& stream);
  [[nodiscard]] bool IsOvertaken(const Stream& stream, const Context* crossed) const;
  Choice Choose(const OpenCall& call, bool succeeded);
  bool CrowdOut(const OpenCall& call);
  void List(const OpenCall& call);
  void BeforeQuery(const OpenCall& call) const;
  void LetPass(const Stream& stream, uint64_t deadline) const;
  void Mark(Stream& stream, uint64_t value, bool may_have_finished);
  void NoteMarker(Stream& stream, uint64_t value, bool may_have_finished);  // zero: it could not be enqueued
  void MarkBehind(const OpenCall& call, uint64_t value);
  void MarkLate(const OpenCall& call, const Context* crossed);
  void MarkOwnStream(const OpenCall& call);
  void MarkOtherStreams(const OpenCall& call, Awaited awaited, bool let_pass, const Context* crossed);
  void MarkLastWork(const OpenCall& call, Stream& stream, bool awaited);

  Recording& recording_;
  Lane& lane_;
  const uint32_t thread_;
  const bool sparse_;
  const bool uses_words_;
  MemsetPairs memsets_;
  LegacyBarrier barrier_;
};

}  // namespace culprit::shim
