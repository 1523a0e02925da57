#include "shim/progress/word_trial.h"

#include <algorithm>
#include <array>
#include <optional>

#include "shim/guards/spare_stack.h"
#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

// The launches to let pass before each attempt. A program with fewer than the first gains nothing by words.
constexpr std::array<uint32_t, 4> kLaunchesBefore = {31, 2048, 16'384, 65'536};

// These limits are for one attempt.
constexpr uint32_t kMostSearches = 3;
constexpr uint32_t kMostLaunches = 4096;
constexpr uint32_t kLaunchesForProof = 16;
constexpr size_t kMostUnfinished = 64;

// To see a short kernel while it runs, its launch waits for its start.
constexpr uint64_t kPollNs = 100'000;
constexpr uint64_t kAllPollsNs = 20'000'000;

}  // namespace

bool WordTrial::Note(Candidate& candidate, const void* root, const protocol::MarkerSlot& slot, uint64_t ticket) {
  const uint32_t stream = slot.stream;
  if (!candidate.sources.contains(stream)) {
    const std::optional<WordSource> source = WordSource::Open(root, candidate.path);
    if (!source) return false;
    candidate.sources.emplace(stream, *source);
  }
  const std::optional<protocol::Word> word = candidate.sources.at(stream).ReadCarefully();
  if (!word) return false;
  const auto [last, is_new] = candidate.last_values.try_emplace(word->address, word->value);
  if (!is_new && last->second == word->value) return true;  // this launch went another way
  if (!is_new && word->Lead(last->second) > -2) return false;
  last->second = word->value;
  candidate.moves = candidate.moves || !is_new;
  if (candidate.unfinished.size() < kMostUnfinished)
    candidate.unfinished.push_back({&slot, stream, ticket, *word, !is_new});
  return true;
}

bool WordTrial::Review(Candidate& candidate, uint64_t deadline) {
  while (!candidate.unfinished.empty()) {
    const Launch& launch = candidate.unfinished.front();
    const uint64_t done = launch.slot->done;
    const bool passed = done >= launch.ticket;
    const auto now = protocol::ReadCarefully<uint32_t>(launch.word.address);
    const bool reached_before = launch.slot->done + 1 >= launch.ticket;
    if (launch.slot->stream != launch.stream) {
      candidate.unfinished.pop_front();
      continue;
    }
    if (!now) return false;
    const int32_t lead = launch.word.Lead(*now);
    if (passed ? lead < 0 : lead >= 0 && !reached_before) return false;
    if (passed) {
      ++candidate.agreed;
      candidate.unfinished.pop_front();
      continue;
    }
    const bool has_turn = done + 1 == launch.ticket;
    candidate.seen_running = candidate.seen_running || (lead == -1 && has_turn && launch.word_was_used);
    if (candidate.seen_running || lead >= 0 || !launch.word_was_used || protocol::ClockNs() > deadline) break;
  }
  return true;
}

// Of the newest launch, which is the likeliest to be still queued.
bool WordTrial::WaitsItsTurn(const Candidate& candidate) {
  if (candidate.unfinished.empty()) return true;
  const Launch& launch = candidate.unfinished.back();
  const auto now = protocol::ReadCarefully<uint32_t>(launch.word.address);
  return now && (launch.word.Lead(*now) < -1 || launch.slot->done + 1 >= launch.ticket ||
                 launch.slot->stream != launch.stream);
}

bool WordTrial::LeadsAsBefore(const Candidate& candidate, const void* root, uint32_t stream) {
  const std::optional<WordSource> now = WordSource::Open(root, candidate.path);
  return now && now->pair() == candidate.sources.at(stream).pair();
}

// Each careful read is a system call, and an empty kernel is over within a few of them. So as few as possible come
// between a launch and the first look at its word.
void WordTrial::TryCandidates(const void* root, const protocol::MarkerSlot& slot, uint64_t ticket) {
  const uint64_t deadline = attempt_.polled_ns < kAllPollsNs ? protocol::ClockNs() + kPollNs : 0;
  uint64_t polled_ns = 0;
  const uint32_t stream = slot.stream;
  std::erase_if(attempt_.candidates, [&](Candidate& candidate) {
    if (!Note(candidate, root, slot, ticket)) return true;
    const uint64_t start = protocol::ClockNs();
    const bool holds = Review(candidate, deadline);
    polled_ns += protocol::ClockNs() - start;
    return !holds || !WaitsItsTurn(candidate) || !LeadsAsBefore(candidate, root, stream);
  });
  attempt_.polled_ns += std::min(polled_ns, kPollNs);  // the thread may have lost its core meanwhile
  std::ranges::stable_partition(attempt_.candidates, &Candidate::moves);
}

void WordTrial::Advance(const void* root, const protocol::MarkerSlot& slot, uint64_t ticket) {
  std::vector<Candidate>& candidates = attempt_.candidates;
  if (candidates.empty()) {
    if (attempt_.searches++ == kMostSearches)
      return Fail("the driver's objects hold no word that follows the launches");
    for (const WordPath& path : FindWordPaths(root)) candidates.push_back({path});
  }
  TryCandidates(root, slot, ticket);

  const auto proven = std::ranges::find_if(
      candidates, [](const Candidate& each) { return each.seen_running && each.agreed >= kLaunchesForProof; });
  if (proven == candidates.end()) {
    if (attempt_.launches >= kLaunchesBefore[failures_] + kMostLaunches)
      Fail(std::ranges::any_of(candidates, &Candidate::moves) ? "no word was seen to tell a kernel's start from its end"
                                                              : "no word was seen to serve a second launch");
    return;
  }
  definitions_.Write(wire::Record::kSources, 0, [](Encoder& out) { out.Number(wire::Sources::kProgressWords, true); });
  proven_ = new WordPath(proven->path);
  over_ = true;
  attempt_ = {};
}

void WordTrial::Step(const void* root, const protocol::MarkerSlot& slot, uint64_t ticket) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && !over() && ++attempt_.launches > kLaunchesBefore[failures_])
    WithRoomyStack([&] { Advance(root, slot, ticket); });
}

void WordTrial::Fail(std::string_view reason) {
  definitions_.Write(wire::Record::kSources, reason.size(),
                     [&](Encoder& out) { out.Text(wire::Sources::kWordsNotFound, reason); });
  attempt_ = {};
  over_ = ++failures_ == kLaunchesBefore.size();
}

}  // namespace culprit::shim
