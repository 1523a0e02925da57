#include "collector/evidence/occurrence.h"

#include <bit>

#include "collector/evidence/blame.h"
#include "collector/names/signature.h"
#include "collector/symbols/libraries.h"
#include "shim/protocol/argument_key.h"

namespace culprit {
namespace {

// All of the line's launches, less those that came later. Zero if some of those have been forgotten.
// Replays are counted apart from kernels, of which PyTorch launches some ahead of each replay.
uint64_t TimeOnLine(const ProcessModel& model, const Work& work) {
  if (work.ordinal == 0) return 0;
  const uint32_t line = model.sites.Of(work.call).part;
  const auto is_replay = [](const CallRef& call) { return call.op() == pb::OP_GRAPH_LAUNCH; };
  const auto counts = [&](const CallRef& call) {
    return model.sites.Of(call).part == line && is_replay(call) == is_replay(work.call);
  };
  uint64_t count = 0;
  for (const auto& [stack, launches] : model.state.launch_counts()) count += counts(launches.call) ? launches.count : 0;
  uint64_t later = 0;
  for (const auto& [id, stream] : model.state.streams().all()) {
    stream.work.ForEach(0, UINT64_MAX, [&](const Work& other) {
      if (other.ordinal <= work.ordinal) return;
      ++later;
      if (counts(other.call)) --count;
    });
  }
  return work.ordinal + later == model.state.launches() ? count : 0;
}

void AddScalars(const ProcessModel& model, const Work& work, fact::Suspects& facts) {
  constexpr int kMostScalars = 6;
  const auto types = ParametersOf(model, work.kernel);
  for (size_t i = 0; types && i + 1 < work.arguments.size() && facts.scalars_size() < kMostScalars; i += 2) {
    const uint64_t index = protocol::ArgumentIndex(work.arguments[i]);
    if (protocol::IsInStruct(work.arguments[i]) || index >= types->size()) continue;
    const std::string& type = (*types)[index];
    const uint64_t bits = work.arguments[i + 1];
    fact::Suspects::Scalar scalar;
    if (type == "int") scalar.set_whole(static_cast<int32_t>(bits));
    if (type == "short") scalar.set_whole(static_cast<int16_t>(bits));
    if (type == "long" || type == "long long") scalar.set_whole(static_cast<int64_t>(bits));
    if ((type.starts_with("unsigned ") && !IsPointerType(type)) || type == "bool") scalar.set_natural(bits);
    if (type == "float") scalar.set_real(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    if (type == "double") scalar.set_real(std::bit_cast<double>(bits));
    scalar.set_parameter(static_cast<uint32_t>(index));
    if (scalar.value_case() != fact::Suspects::Scalar::VALUE_NOT_SET) *facts.add_scalars() = scalar;
  }
}

// What goes through the runtime is the autotuner's own work, such as clearing the cache.
void AddAutotuner(const ProcessModel& model, const Work& work, fact::Suspects& facts) {
  if (work.kernel == 0 || !work.call.api->driver()) return;
  for (const Frame& frame : model.sites.FramesBelowSite(work.call)) {
    if (const auto autotuner = libraries::AutotunerOf(frame)) return facts.set_tried_by(autotuner);
  }
}

}  // namespace

void DescribeOccurrence(const ProcessModel& model, const Work& work, const Work& enqueued, fact::Suspects& facts) {
  facts.set_time_on_line(TimeOnLine(model, enqueued));
  facts.set_of_library(model.sites.Of(work.call).caller != Owner::kUser);
  facts.set_of_triton(IsOwnTritonLaunch(model, work));
  AddAutotuner(model, work, facts);
  // The numbers that a library passes to its own kernels tell its user nothing.
  if (IsOwnKernel(model, work) && !libraries::IsTemplateLibraryFunction(KernelName(model, work.kernel)))
    AddScalars(model, work, facts);
}

}  // namespace culprit
