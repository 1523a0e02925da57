#include "collector/ingest/liveness.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <memory>
#include <unordered_map>
#include <utility>

#include "collector/report/text.h"
#include "shim/protocol/host.h"
#include "shim/protocol/layout.h"
#include "shim/protocol/words.h"

namespace culprit {
namespace {

constexpr const char* kNotesFile = "notes";
constexpr size_t kMaxNotesBytes = size_t{64} << 20;

// protocol::MarkerSlot without its atomics, for a copy.
struct alignas(protocol::MarkerSlot) Slot {
  uint64_t done;
  uint32_t stream;
  uint32_t ring;
  uint64_t last_word;
  uint64_t word_done;
};
static_assert(sizeof(Slot) == sizeof(protocol::MarkerSlot) &&
              offsetof(Slot, word_done) == offsetof(protocol::MarkerSlot, word_done));

// A process whose first thread has left shows as a zombie while the others go on.
bool HasOtherThreads(uint32_t pid) {
  std::error_code error;
  fs::directory_iterator task(Format("/proc/{}/task", pid), error);
  return !error && task != fs::directory_iterator() && task.increment(error) != fs::directory_iterator();
}

bool IsAlive(const pb::Process& process) {
  if (!IsOfThisMachine(process)) return false;
  const auto status = protocol::ReadProcessStatus(process.pid());
  if (!status || status->start_ticks != process.start_ticks()) return false;
  return (status->state != 'Z' && status->state != 'X') || HasOtherThreads(process.pid());
}

bool IsMarkerMemory(const fs::path& link) {
  std::error_code error;
  const std::string target = fs::read_symlink(link, error).string();
  return target == Format("/memfd:{} (deleted)", protocol::kMarkerMemoryName) ||
         target == Format("/memfd:{}", protocol::kMarkerMemoryName);
}

// Read and not mapped: the process could shrink the file under a mapping.
std::optional<std::vector<Slot>> ReadSlots(const Descriptor& memory) {
  uint64_t used = 0;
  if (!memory || memory.ReadAt(0, &used, sizeof used) != sizeof used) return std::nullopt;
  std::vector<Slot> slots(std::min<uint64_t>(used, protocol::kMarkerSlots));
  slots.resize(memory.ReadAt(0, slots.data(), slots.size() * sizeof(Slot)) / sizeof(Slot));
  return slots;
}

// The words lie in the driver's memory. Reading that takes the right to trace the process, which its launcher has.
protocol::WordReading ReadProgress(const Definitions& definitions, const Descriptor& memory, const Slot& slot) {
  if (definitions.sources.has_words_withdrawn()) return {slot.done};
  const uint64_t done = std::max(slot.done, slot.word_done);
  if (slot.ring == 0 || slot.ring > protocol::kWordRings || slot.last_word <= done) return {done};
  const auto ring = std::make_unique<protocol::WordRing>();
  memory.ReadAt(protocol::kWordRingsOffset + (slot.ring - 1) * sizeof *ring, ring.get(), sizeof *ring);
  return protocol::FollowWords(static_cast<pid_t>(definitions.process.pid()), *ring, done, slot.last_word);
}

}  // namespace

pb::Process ReadIdentity(const fs::path& folder) {
  std::vector<std::string> damage;
  LaneReader reader(folder, protocol::kDefinitionsLane, /*compact=*/false, damage);
  Definitions definitions;
  for (; reader.Peek() != nullptr && !definitions.process.has_pid(); reader.Pop()) definitions.Add(*reader.Peek());
  return definitions.process;
}

bool IsOfThisMachine(const pb::Process& process) {
  static const std::string host = protocol::HostName();
  static const std::string boot_id = protocol::BootId();
  return process.host() == host && process.boot_id() == boot_id;
}

bool WasReplaced(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(folder / protocol::kReplacedFile, ignored)) return true;
  const std::string path = folder.string();
  const size_t count_at = path.rfind('-') + 1;
  uint64_t execs = 0;
  if (std::from_chars(path.data() + count_at, path.data() + path.size(), execs).ec != std::errc()) return false;
  return fs::exists(path.substr(0, count_at) + std::to_string(execs + 1), ignored);
}

bool IsRunning(const fs::path& folder, const pb::Process& identity) {
  return IsAlive(identity) && !WasReplaced(folder);
}

bool UpdateWatch(const Definitions& definitions, pb::Watch& watch) {
  if (!definitions.sources.has_marker_fd()) return false;
  const fs::path link = Format("/proc/{}/fd/{}", definitions.process.pid(), definitions.sources.marker_fd());
  if (!IsMarkerMemory(link)) return false;
  const Descriptor memory(link);
  const auto slots = ReadSlots(memory);
  if (!slots || !IsAlive(definitions.process)) return false;
  const uint64_t now = protocol::ClockNs();

  std::unordered_map<uint32_t, int> known;
  for (int i = std::min({watch.stream_size(), watch.done_size(), watch.since_ns_size()}); i-- > 0;) {
    known[watch.stream(i)] = i;
  }
  pb::Watch next;
  next.set_time_ns(now);
  next.set_awake_since_ns(watch.has_awake_since_ns() ? watch.awake_since_ns() : now);
  for (size_t i = 1; i < slots->size(); ++i) {
    const Slot& slot = (*slots)[i];
    if (slot.stream == 0) continue;
    const protocol::WordReading reading = ReadProgress(definitions, memory, slot);
    if (!reading.readable) return false;
    const auto old = known.find(slot.stream);
    const bool unchanged = old != known.end() && watch.done(old->second) == reading.done;
    next.add_stream(slot.stream);
    next.add_done(reading.done);
    next.add_unstarted(reading.unstarted);
    next.add_since_ns(unchanged ? watch.since_ns(old->second) : now);
  }
  watch = std::move(next);
  return true;
}

pb::Notes ReadNotes(const fs::path& folder) {
  pb::Notes notes;
  const auto data = ReadFile(folder / kNotesFile, kMaxNotesBytes);
  if (!data || !notes.ParseFromString(*data)) return {};
  const pb::Watch& watch = notes.watch();
  if (watch.done_size() != watch.stream_size() || watch.since_ns_size() != watch.stream_size()) notes.clear_watch();
  return notes;
}

bool WriteNotes(const fs::path& folder, const pb::Notes& notes) {
  return ReplaceFile(folder / kNotesFile, notes.SerializeAsString());
}

}  // namespace culprit
