#include "collector/evidence/null_pointers.h"

#include <algorithm>
#include <set>
#include <utility>

#include "collector/evidence/blame.h"
#include "collector/names/signature.h"
#include "collector/symbols/libraries.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

using fact::BadAccess;

// Of the finished work that the streams remember.
class HarmlessNulls {
 public:
  explicit HarmlessNulls(const ProcessModel& model) {
    const GpuProgress& progress = model.state.progress();
    for (const Stream* stream : model.state.streams().Real()) {
      stream->work.ForEach(0, UINT64_MAX, [&](const Work& work) {
        if (progress.HasFinished({work.stream, work.ticket})) Add(work);
      });
    }
  }

  [[nodiscard]] bool Cover(const Suspect& suspect) const {
    if (suspect.replay && graphs_.contains(suspect.replay->graph.get())) return true;
    const auto harmless = [&](const fact::Pointer& pointer) {
      return pointer.address() == 0 && parameters_.contains({suspect.work.kernel, pointer.parameter()});
    };
    const BadAccess& access = suspect.nearness.access;
    return harmless(access.pointer()) && std::ranges::all_of(access.other_nulls(), harmless);
  }

 private:
  void Add(const Work& work) {
    if (work.graph != nullptr) graphs_.insert(work.graph.get());
    ForEachPointer(work, [&](const Pointer& pointer) {
      if (pointer.place == fact::Pointer::ARGUMENT && pointer.address == 0)
        parameters_.emplace(work.kernel, pointer.parameter);
    });
  }

  std::set<const Graph*> graphs_;
  std::set<std::pair<uint32_t, uint64_t>> parameters_;  // with their kernels
};

}  // namespace

Nearness NearnessOfNullOperand(const ProcessModel& model, const Work& work, const BadAccess& access) {
  if (access.cause() != BadAccess::UNMAPPED || access.address() >= protocol::kLowestAddress || work.arguments.empty())
    return {};
  const std::string name = KernelName(model, work.kernel);
  if (!libraries::IsElementwise(name)) return {};
  const std::vector<std::string> types = ParameterTypes(name).value_or(std::vector<std::string>());
  for (size_t parameter = 0; parameter < types.size(); ++parameter) {
    const size_t operands = libraries::OperandsIn(types[parameter]);
    if (operands == 0) continue;
    size_t addresses = 0;
    ForEachPointer(work, [&](const Pointer& pointer) {
      if (pointer.parameter == parameter && protocol::MayBeAddress(pointer.address)) ++addresses;
    });
    if (addresses >= operands) continue;
    Nearness nearness{.grade = Nearness::kNullOperand, .access = access};
    nearness.access.set_place(BadAccess::NULL_OPERAND);
    return nearness;
  }
  return {};
}

bool NullsSeemOptional(const ProcessModel& model, const std::vector<Suspect>& suspects) {
  const auto has_null = [](const Suspect& s) { return IsThroughNull(s.nearness.access); };
  if (std::ranges::none_of(suspects, has_null)) return false;
  const HarmlessNulls harmless(model);
  return std::ranges::all_of(
      suspects, [&](const Suspect& s) { return !has_null(s) || !IsOwnKernel(model, s.work) || harmless.Cover(s); });
}

}  // namespace culprit
