#include "viewer/render/perfetto/packets.h"

#include <protozero/pbf_writer.hpp>

namespace culprit {
namespace {

using protozero::pbf_writer;

// Field numbers and values, from Perfetto's protos/perfetto/trace.
constexpr uint32_t kTracePacket = 1;
enum PacketField : uint8_t {
  kTimestamp = 8,
  kSequenceId = 10,
  kEvent = 11,
  kInternedData = 12,
  kSequenceFlags = 13,
  kTrack = 60,
};
enum SequenceFlag : uint8_t { kStateCleared = 1, kNeedsState = 2 };
enum TrackField : uint8_t {
  kUuid = 1,
  kTrackName = 2,
  kParentUuid = 5,
  kCounterDescriptor = 8,
  kChildOrdering = 11,
  kSiblingRank = 12,
};
constexpr int kExplicitOrdering = 3;
constexpr uint32_t kCounterUnit = 3;
enum Unit : uint8_t { kUnitCount = 2, kUnitBytes = 3 };
enum EventField : uint8_t {
  kCategoryIds = 3,
  kAnnotations = 4,
  kType = 9,
  kNameId = 10,
  kTrackUuid = 11,
  kCounterValue = 30,
  kFlowIds = 47,
  kTerminatingFlowIds = 48,
};
enum EventType : uint8_t { kSliceBegin = 1, kSliceEnd = 2, kInstant = 3, kCounter = 4 };
enum AnnotationField : uint8_t { kLabelId = 1, kNumber = 3, kTextId = 17 };
enum InternedTable : uint8_t { kCategories = 1, kNames = 2, kLabels = 3, kTexts = 29 };
enum InternedField : uint8_t { kId = 1, kText = 2 };

}  // namespace

uint64_t PacketWriter::AddTrack(uint64_t parent, std::string_view name, TrackKind kind) {
  std::string packet;
  {
    pbf_writer outer(packet);
    pbf_writer track(outer, kTrack);
    track.add_uint64(kUuid, ++tracks_);
    track.add_string(kTrackName, name.data(), name.size());
    if (parent != 0) track.add_uint64(kParentUuid, parent);
    track.add_enum(kChildOrdering, kExplicitOrdering);
    track.add_int32(kSiblingRank, static_cast<int32_t>(tracks_));
    if (kind != TrackKind::kSlices) {
      pbf_writer(track, kCounterDescriptor).add_enum(kCounterUnit, kind == TrackKind::kBytes ? kUnitBytes : kUnitCount);
    }
  }
  Flush(std::move(packet));
  return tracks_;
}

void PacketWriter::Begin(uint64_t track, uint64_t time, const TrackEvent& event) {
  WriteEvent(kSliceBegin, track, time, event, nullptr);
}

void PacketWriter::End(uint64_t track, uint64_t time) { WriteEvent(kSliceEnd, track, time, {}, nullptr); }

void PacketWriter::Instant(uint64_t track, uint64_t time, const TrackEvent& event) {
  WriteEvent(kInstant, track, time, event, nullptr);
}

void PacketWriter::Counter(uint64_t track, uint64_t time, uint64_t value) {
  WriteEvent(kCounter, track, time, {}, &value);
}

uint64_t PacketWriter::Intern(uint32_t table, std::string_view text) {
  auto& ids = texts_[table];
  const auto [entry, is_new] = ids.try_emplace(std::string(text), ids.size() + 1);
  if (is_new) {
    pbf_writer tables(new_texts_);
    pbf_writer item(tables, table);
    item.add_uint64(kId, entry->second);
    item.add_string(kText, entry->first);
  }
  return entry->second;
}

void PacketWriter::WriteEvent(int type, uint64_t track, uint64_t time, const TrackEvent& event, const uint64_t* value) {
  std::string packet;
  {
    pbf_writer outer(packet);
    outer.add_uint64(kTimestamp, time);
    pbf_writer body(outer, kEvent);
    body.add_enum(kType, type);
    body.add_uint64(kTrackUuid, track);
    if (value != nullptr) body.add_int64(kCounterValue, static_cast<int64_t>(*value));
    if (type == kSliceBegin || type == kInstant) body.add_uint64(kNameId, Intern(kNames, event.name));
    if (!event.category.empty()) body.add_uint64(kCategoryIds, Intern(kCategories, event.category));
    for (const uint64_t flow : event.flows_from) body.add_fixed64(kFlowIds, flow);
    for (const uint64_t flow : event.flows_to) body.add_fixed64(kTerminatingFlowIds, flow);
    for (const auto& [label, detail] : event.details) {
      pbf_writer annotation(body, kAnnotations);
      annotation.add_uint64(kLabelId, Intern(kLabels, label));
      if (const std::string* text = std::get_if<std::string>(&detail)) {
        annotation.add_uint64(kTextId, Intern(kTexts, *text));
      } else {
        annotation.add_uint64(kNumber, std::get<uint64_t>(detail));
      }
    }
  }
  Flush(std::move(packet));
}

void PacketWriter::Flush(std::string packet) {
  pbf_writer writer(packet);
  writer.add_uint32(kSequenceId, 1);
  writer.add_uint32(kSequenceFlags, std::exchange(started_, true) ? kNeedsState : kStateCleared | kNeedsState);
  if (!new_texts_.empty()) writer.add_message(kInternedData, std::exchange(new_texts_, {}));
  std::string framed;
  pbf_writer(framed).add_message(kTracePacket, packet);
  out_ << framed;
}

}  // namespace culprit
