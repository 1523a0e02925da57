// Changes a trace so that most of it can still be read: one field of one record, or the order of a few records.
// Fields are found by reflection, so new ones need no code here.
#include <algorithm>
#include <array>
#include <random>
#include <utility>

#include "collector/ingest/notes.pb.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/trace_input.h"

namespace culprit::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr std::array<uint64_t, 12> kEdges = {0,         64,         255,       4096,      65536,          5'000'000'000,
                                             INT32_MAX, UINT32_MAX, 1'000'001, INT64_MAX, UINT64_MAX - 1, UINT64_MAX};
constexpr std::array<uint64_t, 14> kResults = {0, 1, 2, 4, 9, 226, 400, 600, 700, 710, 716, 719, 900, 901};

class Mutator {
 public:
  Mutator(std::vector<Part> parts, unsigned seed) : parts_(std::move(parts)), random_(seed) {}

  std::string Mutate() {
    if (parts_.empty()) parts_.push_back({kDefinitions});
    const size_t at = PickPart();
    const size_t way = Below(20);
    if (way < 12) {
      ChangeField(parts_[at]);
    } else if (way < 17) {
      Rearrange(at);
    } else if (way < 18) {
      const Part added{static_cast<uint32_t>(kNotes + Below(kFileCount - kNotes))};
      ChangeField(*parts_.insert(parts_.begin() + static_cast<ptrdiff_t>(at), added));
    } else if (way < 19) {
      parts_[at].bytes = changed_ = ChangeBytes(std::string(parts_[at].bytes));
    } else {
      ChangeWholeFile();
    }
    return JoinInput(parts_);
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  // Calls are picked more often than the definitions, which outnumber them.
  size_t PickPart() {
    const size_t at = Below(parts_.size());
    return parts_[at].file() > kDefinitions ? at : Below(parts_.size());
  }

  static std::string ChangeBytes(std::string bytes) {
    const size_t size = bytes.size();
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
    return bytes;
  }

  // A run of up to four records is a whole call with its marker, or most of one.
  void Rearrange(size_t at) {
    const auto from = parts_.begin() + static_cast<ptrdiff_t>(at);
    std::vector<Part> run(from, from + static_cast<ptrdiff_t>(std::min(1 + Below(4), parts_.size() - at)));
    const size_t way = Below(4);
    if (way < 2) parts_.erase(from, from + static_cast<ptrdiff_t>(run.size()));
    if (way == 0) return;
    if (Below(4) == 0) {
      const auto lane = static_cast<uint32_t>(kLane1 + Below(kFileCount - kLane1));
      for (Part& part : run) part.number = part.file() >= kLane1 ? part.number - part.file() + lane : part.number;
    }
    const size_t to = parts_.empty() ? 0 : PickPart() + Below(2);
    parts_.insert(parts_.begin() + static_cast<ptrdiff_t>(to), run.begin(), run.end());
  }

  void ChangeWholeFile() {
    const uint32_t file = Below(4) == 0 ? kLosses : kChoices;
    const auto found = std::ranges::find(parts_, file, &Part::number);
    Part& part = found != parts_.end() ? *found : parts_.emplace_back(Part{file});
    changed_ = part.bytes;
    changed_.resize(file == kLosses ? 32 : sizeof(Choices));
    changed_[Below(changed_.size())] = static_cast<char>(random_());
    part.bytes = changed_;
  }

  void ChangeField(Part& part) {
    pb::Record record;
    pb::Notes notes;
    pb::Symbols symbols;
    Message& message = part.file() == kNotes     ? notes
                       : part.file() == kSymbols ? symbols
                                                 : static_cast<Message&>(record);
    message.ParsePartialFromArray(part.bytes.data(), static_cast<int>(part.bytes.size()));
    ChangeMessage(message, &message == &record ? 50 : 3);
    part.bytes = changed_ = message.SerializePartialAsString();
  }

  // One time in `rarity` the field is any that the message could have, and else one that it has.
  void ChangeMessage(Message& message, size_t rarity) {
    const auto& access = *message.GetReflection();
    const auto& type = *message.GetDescriptor();
    std::vector<const FieldDescriptor*> present;
    access.ListFields(message, &present);
    const FieldDescriptor* field = present.empty() || Below(rarity) == 0
                                       ? type.field(static_cast<int>(Below(static_cast<size_t>(type.field_count()))))
                                       : present[Below(present.size())];
    const auto size = static_cast<size_t>(field->is_repeated() ? access.FieldSize(message, field) : 0);
    if (rarity < 10 && Below(10) == 0)
      return size > 0 ? access.RemoveLast(&message, field) : access.ClearField(&message, field);
    const int index = static_cast<int>(Below(size + 1));
    const bool add = field->is_repeated() && std::cmp_equal(index, size);

#define CHANGE(Type, value)                                                                                       \
  if (add) return access.Add##Type(&message, field, (value)({}));                                                 \
  if (!field->is_repeated()) return access.Set##Type(&message, field, (value)(access.Get##Type(message, field))); \
  return access.SetRepeated##Type(&message, field, index, (value)(access.GetRepeated##Type(message, field, index)))

    const auto wide = [&](uint64_t old) { return Number(old, *field); };
    const auto narrow = [&](uint32_t old) { return static_cast<uint32_t>(Number(old, *field)); };
    const auto flip = [](bool old) { return !old; };
    const auto other_name = [&](int /*old*/) {
      const auto& names = *field->enum_type();
      return names.value(static_cast<int>(Below(static_cast<size_t>(names.value_count()))))->number();
    };
    const auto text = [](std::string old) { return ChangeBytes(std::move(old)); };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_UINT64:
        CHANGE(UInt64, wide);
      case FieldDescriptor::CPPTYPE_UINT32:
        CHANGE(UInt32, narrow);
      case FieldDescriptor::CPPTYPE_BOOL:
        CHANGE(Bool, flip);
      case FieldDescriptor::CPPTYPE_ENUM:
        CHANGE(EnumValue, other_name);
      case FieldDescriptor::CPPTYPE_STRING:
        CHANGE(String, text);
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return ChangeMessage(add                    ? *access.AddMessage(&message, field)
                             : field->is_repeated() ? *access.MutableRepeatedMessage(&message, field, index)
                                                    : *access.MutableMessage(&message, field),
                             3);
      default:
        return;
    }
#undef CHANGE
  }

  uint64_t Number(uint64_t old, const FieldDescriptor& field) {
    if (field.name() == "result") return Below(4) == 0 ? Below(1000) : kResults.at(Below(kResults.size()));
    const size_t way = Below(8);
    if (way < 2) return Below(8);
    if (way < 4) return old + Below(5) - 2;
    if (way < 5) return kEdges.at(Below(kEdges.size()));
    return way < 6 ? old ^ uint64_t { 1 } << Below(64) : HandleInUse(old);
  }

  // So that one call comes to name another's object.
  uint64_t HandleInUse(uint64_t otherwise) {
    pb::Record record;
    for (int attempt = 0; attempt < 8; ++attempt) {
      const std::string_view bytes = parts_[PickPart()].bytes;
      record.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()));
      const pb::Call& call = record.has_exit() ? record.exit() : record.enter();
      if (call.has_handle()) return call.handle();
    }
    return otherwise + 1;
  }

  std::vector<Part> parts_;
  std::string changed_;  // what the changed part views
  std::minstd_rand random_;
};

}  // namespace
}  // namespace culprit::fuzz

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  const std::string input = culprit::fuzz::Mutator(culprit::fuzz::SplitInput(data, size), seed).Mutate();
  if (input.size() > max_size) return size;
  std::ranges::copy(input, data);
  return input.size();
}
