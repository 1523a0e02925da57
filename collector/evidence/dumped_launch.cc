#include "collector/evidence/dumped_launch.h"

#include <algorithm>
#include <span>

#include "collector/evidence/blame.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

bool HoldsAddressIn(const std::string& parameters, const Extent& side) {
  std::vector<uint64_t> words(parameters.size() / sizeof(uint64_t));
  parameters.copy(reinterpret_cast<char*>(words.data()), words.size() * sizeof(uint64_t));
  return std::ranges::any_of(words, [&](uint64_t word) { return word - side.address <= side.span; });
}

}  // namespace

bool DumpShowsTransfer(const ProcessModel& model, const DumpedFault& dump, const std::vector<Suspect>& suspects) {
  const auto runs_it = [&](const Suspect& s) { return RunsKernel(model, s.work, dump.kernel); };
  return (dump.kernel.starts_with("memcpy") || dump.kernel.starts_with("memset")) && dump.where.site.line == 0 &&
         std::ranges::none_of(suspects, runs_it);
}

bool HasDumpedShape(const Work& work, const DumpedFault& dump) {
  return (!dump.grid_shape || std::ranges::equal(std::span(work.shape).first(3), *dump.grid_shape)) &&
         (!dump.block_shape || std::ranges::equal(std::span(work.shape).subspan(3, 3), *dump.block_shape));
}

bool MayRunInOtherShape(const Work& work) { return work.shape[3] == 1 && work.shape[4] == 1 && work.shape[5] == 1; }

bool HasDumpedPointers(const Work& work, const DumpedFault& dump) {
  if (work.nature == Nature::kTransfer)
    return std::ranges::all_of(work.extents, [&](const Extent& side) { return HoldsAddressIn(dump.parameters, side); });
  size_t at = 0;
  ForEachPointer(work, [&](const Pointer& pointer) {
    if (protocol::MayBeAddress(pointer.address))
      at = dump.parameters.find(reinterpret_cast<const char*>(&pointer.address), at, sizeof pointer.address);
  });
  return at != std::string::npos;
}

}  // namespace culprit
