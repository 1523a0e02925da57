#include "shim/progress/words.h"

#include <algorithm>

#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

using protocol::MarkerSlot;
using protocol::Word;
using protocol::WordRing;

constexpr uint64_t kTicketsBetweenChecks = 256;
constexpr uint32_t kMostOpenings = 64;       // of one stream's path
constexpr uint64_t kPatienceNs = 2'000'000;  // for two of the GPU's writes to arrive in the other order

bool HasReached(Word word, int32_t lead) {
  const auto now = protocol::ReadCarefully<uint32_t>(word.address);
  return now && word.Lead(*now) >= lead;
}

bool HasStarted(Word word) { return HasReached(word, -1); }
bool HasEnded(Word word) { return HasReached(word, 0); }

template <typename Condition>
bool SoonHolds(Condition holds) {
  for (const uint64_t deadline = protocol::ClockNs() + kPatienceNs; protocol::ClockNs() < deadline;) {
    if (holds()) return true;
  }
  return holds();
}

}  // namespace

[[gnu::hot]] Cover Words::Adopt(Stream& stream, MarkerSlot& slot, uint64_t ticket, Word before, bool may_mark) {
  StreamWords& own = stream.words;
  if (!own.trusted) [[unlikely]] {
    if (may_mark) Qualify(stream, slot, ticket, before);
    if (!own.trusted) return Cover::kMarker;
  }
  const Word word = Peek(stream);
  if (word.address == 0) [[unlikely]] {
    own.source.reset();
    own.trusted = false;
  }
  // Another thread that has entered the stream may have put its own launch there.
  if (word.address == 0 || stream.turnstile.Tickets() != ticket) [[unlikely]]
    return Cover::kMarker;
  if (word == before) [[unlikely]]
    return Cover::kNoWord;

  Cover cover = Cover::kWord;
  if (ticket >= own.next_look) [[unlikely]] {
    const auto ring_has_room = [&] { return ticket + kTicketsBetweenChecks - slot.Finished() < WordRing::kEntries; };
    // As a rule the checks' own markers show enough progress, and only one word needs reading.
    if (ring_has_room()) {
      Compare(stream, slot, rings_[slot.ring - 1]);
    } else {
      Look(stream, slot);
    }
    // Only a launch shows that they are not gone because the driver is shutting down.
    if (unreadable_) Withdraw("a stream's words could no longer be read");
    if (stopped() || !ring_has_room()) return Cover::kMarker;
    own.next_look = ticket + kTicketsBetweenChecks;
  }
  if (may_mark && ticket >= own.next_check && own.checked.load(std::memory_order_relaxed) == 0) [[unlikely]] {
    own.next_check = ticket + kTicketsBetweenChecks;
    cover = Cover::kWordAndMarker;
  }
  WordRing& ring = rings_[slot.ring.load(std::memory_order_relaxed) - 1];
  if (stream.marked.load(std::memory_order_relaxed) + 1 != ticket) [[unlikely]]
    ring.Put(ticket - 1, word);
  ring.Put(ticket, word);
  slot.last_word.store(ticket, std::memory_order_release);
  if (cover == Cover::kWordAndMarker) own.checked = ticket;
  return cover;
}

// A step at each launch: prove the path, open it for this stream, note one word, and see that agree with its marker.
void Words::Qualify(Stream& stream, MarkerSlot& slot, uint64_t ticket, Word before) {
  StreamWords& own = stream.words;
  const bool legacy = stream.kind == wire::StreamKind::kLegacy;
  const void* const root = legacy ? static_cast<void*>(stream.context.load()->handle) : stream.handle;
  WordTrial& trial = legacy ? of_legacy_stream_ : of_streams_;
  if (!trial.over()) return trial.Step(root, slot, ticket);
  if (trial.path() == nullptr || own.openings > kMostOpenings) return;
  if (!own.source) {
    ++own.openings;
    own.source = WordSource::Open(root, *trial.path());
    own.first_ticket = 0;
  } else if (own.first_ticket == 0) {
    own.first_word = Peek(stream);
    if (own.first_word.address == 0) return own.source.reset();
    if (own.first_word != before && stream.turnstile.Tickets() == ticket) own.first_ticket = ticket;
  } else if (slot.done >= own.first_ticket) {
    const bool agrees = HasEnded(own.first_word);
    if (agrees && slot.ring == 0) slot.ring = TakeRing();
    own.trusted = agrees && slot.ring != 0;
    own.next_look = 0;
    if (own.trusted) return;
    own.source.reset();
    own.openings = kMostOpenings + 1;
  }
}

uint64_t Words::Look(const Stream& stream, MarkerSlot& slot) {
  const uint32_t id = slot.stream;
  const uint32_t ring = slot.ring;
  if (ring == 0 || withdrawn_) return 0;
  uint64_t known = slot.word_done;
  const protocol::WordReading reading =
      protocol::FollowWords(pid_, rings_[ring - 1], std::max(known, slot.done.load()), slot.last_word);
  // A destroyed stream's words may be another's by now.
  if (stream.key != 0 && reading.readable) Compare(stream, slot, rings_[ring - 1]);
  if (stream.key != 0 && !reading.readable) unreadable_ = true;
  if (withdrawn_ || slot.stream != id) return 0;
  while (known < reading.done && !slot.word_done.compare_exchange_weak(known, reading.done)) {
  }
  return reading.unstarted;
}

void Words::Compare(const Stream& stream, const MarkerSlot& slot, const WordRing& ring) {
  uint64_t ticket = stream.words.checked;
  if (ticket == 0) return;
  const uint32_t id = slot.stream;
  const auto passed = [&] { return slot.done >= ticket || slot.stream != id; };
  if (passed()) {
    const std::optional<Word> word = ring.Find(ticket);
    if (word && !SoonHolds([&] { return HasEnded(*word) || slot.stream != id || ring.Find(ticket) != word; }))
      Withdraw("a marker was passed, and the word of the kernel ahead of it was not written");
    stream.words.checked.compare_exchange_strong(ticket, 0);
  } else if (const std::optional<Word> next = ring.Find(ticket + 1); next && HasStarted(*next) && !SoonHolds(passed)) {
    Withdraw("a kernel's word was written before the marker ahead of it was passed");
  }
}

void Words::Withdraw(std::string_view disagreement) {
  stopped_ = true;
  if (withdrawn_.exchange(true)) return;
  definitions_.Write(wire::Record::kSources, disagreement.size(),
                     [&](Encoder& out) { out.Text(wire::Sources::kWordsWithdrawn, disagreement); });
}

// The one that has been free for longest, since a sampler may still be reading it.
uint32_t Words::TakeRing() {
  const std::lock_guard lock(mutex_);
  constexpr size_t kResting = 8;
  if (free_rings_.size() <= kResting && rings_made_ < protocol::kWordRings) return ++rings_made_;
  if (free_rings_.empty()) return 0;
  const uint32_t ring = free_rings_.front();
  free_rings_.pop_front();
  return ring;
}

void Words::Release(MarkerSlot& slot) {
  const uint32_t ring = slot.ring.exchange(0);
  if (ring == 0) return;
  rings_[ring - 1].Clear(slot.last_word);
  const std::lock_guard lock(mutex_);
  free_rings_.push_back(ring);
}

}  // namespace culprit::shim
