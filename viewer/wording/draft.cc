#include "viewer/wording/draft.h"

#include <algorithm>

#include "viewer/wording/phrases.h"

namespace culprit {

std::string PointerName(const fact::Pointer& pointer) {
  if (pointer.place() == fact::Pointer::DESTINATION) return "the destination";
  if (pointer.place() == fact::Pointer::SOURCE) return "the source";
  return Format(pointer.place() == fact::Pointer::ARGUMENT ? "argument {}" : "a field of argument {}",
                pointer.parameter() + 1);
}

void Draft::Advise(std::string_view advice) {
  if (!advice.empty()) finding_.advice += Format("{}{}", finding_.advice.empty() ? "" : "; ", advice);
}

std::string Draft::At(const fact::Mention& call) { return *places_.insert(call.place()).first; }

std::string Draft::CallAt(const fact::Mention& call) { return Format("{} at {}", call.api(), At(call)); }

std::string Draft::Stream(const fact::Stream& stream) {
  if (stream.has_creation()) At(stream.creation());
  return StreamName(stream);
}

std::string Draft::Pointer(const fact::Pointer& pointer) {
  const fact::Object& memory = pointer.released();
  if (pointer.has_released()) {
    return Format("{} points into {} allocated at {} and {} at {}", PointerName(pointer), ObjectName(memory),
                  At(memory.creation()), memory.resource() == pb::RESOURCE_MAPPING ? "unmapped" : "freed",
                  At(memory.release()));
  }
  if (pointer.address() == 0) return PointerName(pointer) + " is null";
  return Format("{} ({:#x}) points into no memory that CUDA was seen to allocate", PointerName(pointer),
                pointer.address());
}

std::string Draft::Shape() {
  finding_.launch_mentioned = true;
  return culprit::Shape(finding_.launch.value_or(Launch{}));
}

void Draft::MarkMentions() {
  std::set<uint64_t> tied;
  for (const Related& equal : finding_.tied) tied.insert(equal.call);
  for (Related& related : finding_.related) {
    const bool suspect = related.role == Role::kSuspect || related.role == Role::kCaptured;
    related.mentioned = suspect ? tied.contains(related.call) : places_.contains(Place(related.site));
  }
}

std::string WorkName(const fact::Mention& work) {
  return work.kernel().empty() ? work.api() : ShortName(work.kernel());
}

std::string ObjectName(const fact::Object& object) {
  if (object.block()) return Format("a {} of {}", object.tensor() ? "tensor" : "block", Bytes(object.bytes()));
  std::string name(ResourceName(object.resource()));
  std::ranges::replace(name, '-', ' ');
  if (name.ends_with("memory")) return object.bytes() != 0 ? Format("{} of {}", Bytes(object.bytes()), name) : name;
  if (object.resource() == pb::RESOURCE_GRAPH_EXEC) name = "executable graph";
  if (name.empty()) name = "object";
  return (std::string_view("aeio").find(name.front()) != std::string_view::npos ? "an " : "a ") + name;
}

}  // namespace culprit
