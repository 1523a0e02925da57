// Writes Perfetto's TrackEvent format: perfetto.dev/docs/reference/synthetic-track-event.
#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

namespace culprit {

// All text must be valid UTF-8.
struct TrackEvent {
  std::string name;
  std::string_view category;
  std::vector<std::pair<std::string_view, std::variant<uint64_t, std::string>>> details;
  std::vector<uint64_t> flows_from;
  std::vector<uint64_t> flows_to;

  void Add(std::string_view label, uint64_t number) { details.emplace_back(label, number); }

  // Unless the text is empty.
  void Add(std::string_view label, std::string text) {
    if (!text.empty()) details.emplace_back(label, std::move(text));
  }
};

enum class TrackKind : uint8_t { kSlices, kCount, kBytes };

class PacketWriter {
 public:
  explicit PacketWriter(std::ostream& out) : out_(out) {}

  // Returns its id. Tracks are shown in the order in which they are added, and siblings of one name as one.
  uint64_t AddTrack(uint64_t parent, std::string_view name, TrackKind kind = TrackKind::kSlices);

  // The slices of a track must nest.
  void Begin(uint64_t track, uint64_t time, const TrackEvent& event);
  void End(uint64_t track, uint64_t time);
  void Instant(uint64_t track, uint64_t time, const TrackEvent& event);
  void Counter(uint64_t track, uint64_t time, uint64_t value);

 private:
  // Each text is written once, in the first packet that uses it.
  uint64_t Intern(uint32_t table, std::string_view text);

  void WriteEvent(int type, uint64_t track, uint64_t time, const TrackEvent& event, const uint64_t* value);
  void Flush(std::string packet);

  std::ostream& out_;
  uint64_t tracks_ = 0;
  bool started_ = false;
  std::string new_texts_;
  std::unordered_map<uint32_t, std::unordered_map<std::string, uint64_t>> texts_;  // by table
};

}  // namespace culprit
