#include "shim/record/fault_record.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <span>

#include "shim/driver/assert_tap.h"
#include "shim/protocol/careful_read.h"

namespace culprit::shim {
namespace {

using Report = wire::FaultReport;

// Where the first instruction lies, if all lie in one kernel.
std::optional<LoadedCode::Place> PlaceOf(const DriverFault& fault, LoadedCode& code) {
  std::set<uint64_t> seen;
  std::optional<LoadedCode::Place> first;
  for (const DriverFault::Instruction& instruction : fault.instructions) {
    if (!seen.insert(instruction.pc).second) continue;
    const std::optional<LoadedCode::Place> place = code.Find(instruction.pc);
    if (!place || (first && (place->kernel != first->kernel || place->function != first->function)))
      return std::nullopt;
    if (!first) first = place;
  }
  return first;
}

void WriteImageOnce(const LoadedCode::Image& image, Definitions& definitions) {
  constexpr size_t kPieceBytes = size_t{64} << 10;
  static std::mutex mutex;
  static auto* const written = new std::set<uint32_t>;
  const std::lock_guard lock(mutex);
  if (!written->insert(image.number).second) return;
  for (size_t at = 0; at < image.lines.size(); at += kPieceBytes) {
    const std::string_view piece = std::string_view(image.lines).substr(at, kPieceBytes);
    definitions.Write(wire::Record::kCodeImage, piece.size(), [&](Encoder& out) {
      out.Number(wire::CodeImage::kId, image.number);
      out.Text(wire::CodeImage::kPiece, piece);
    });
  }
}

void WriteKernels(uint32_t record, uint32_t field, std::span<const uint32_t> kernels, Definitions& definitions) {
  constexpr size_t kKernelsPerRecord = 1000;
  for (size_t at = 0; at < kernels.size(); at += kKernelsPerRecord) {
    const auto part = kernels.subspan(at, std::min(kKernelsPerRecord, kernels.size() - at));
    definitions.Write(record, part.size() * Encoder::kMaxNumberBytes, [&](Encoder& out) { out.Packed(field, part); });
  }
}

void WriteVariables(uint64_t report_ns, Recording& recording) {
  for (const LoadedCode::UsedVariable& variable : recording.loaded_code.Variables()) {
    recording.definitions.Write(wire::Record::kUsedVariable, variable.name.size(), [&](Encoder& out) {
      out.Number(wire::UsedVariable::kReportNs, report_ns);
      out.Number(wire::UsedVariable::kKernel, variable.kernel);
      out.Text(wire::UsedVariable::kName, variable.name);
      out.Number(wire::UsedVariable::kAddress, variable.address);
      out.Number(wire::UsedVariable::kBytes, variable.bytes);
    });
  }
}

// `is_sought` takes the hash of a function's name. A kernel's name that was cut short cannot be looked up.
template <typename IsSought>
bool MayRun(const LoadedCode::Image& image, const Kernel& kernel, IsSought is_sought) {
  return NameHash(kernel.name) != kernel.name_hash ||
         image.uses.MayRun(kernel.name, [&](std::string_view name) { return is_sought(NameHash(name)); });
}

bool MayTrap(const LoadedCode::Image& image, const Kernel& kernel) {
  return MayRun(image, kernel, [&](uint64_t function) { return image.trapping_functions.contains(function); });
}

std::vector<uint32_t> NonCallers(const LoadedCode::Place& place, LoadedCode& code) {
  constexpr size_t kMostKernels = 5000;
  if (place.function.empty() || place.image->uses.IsCalledThroughPointer(place.function)) return {};
  std::vector<uint32_t> kernels = code.KernelsWithout([&](const LoadedCode::Image& image, const Kernel& kernel) {
    return &image == place.image.get() && image.uses.Calls(kernel.name, place.function);
  });
  kernels.resize(std::min(kernels.size(), kMostKernels));
  return kernels;
}

}  // namespace

void WriteFaultReport(const DriverFault& fault, Recording& recording) {
  recording.rotation.KeepThePast();
  const uint64_t now = protocol::ClockNs();
  const std::optional<LoadedCode::Place> place = PlaceOf(fault, recording.loaded_code);
  const LoadedCode::Image* const image = place ? place->image.get() : nullptr;
  if (image != nullptr) WriteImageOnce(*image, recording.definitions);
  if (fault.trap)
    WriteKernels(wire::Record::kKernelsWithout, wire::KernelsWithout::kTrap,
                 recording.loaded_code.KernelsWithout(MayTrap), recording.definitions);
  if (fault.cluster_error != 0)
    WriteKernels(wire::Record::kKernelsWithout, wire::KernelsWithout::kCluster,
                 recording.loaded_code.KernelsWithoutClusters(), recording.definitions);
  WriteVariables(now, recording);
  WriteKernels(wire::Record::kPointerFollowers, wire::PointerFollowers::kKernels,
               recording.loaded_code.PointerFollowers(), recording.definitions);
  const bool on_host = fault.page && protocol::ReadCarefully<char>(fault.page->address);
  const std::vector<uint32_t> non_callers = place ? NonCallers(*place, recording.loaded_code) : std::vector<uint32_t>();
  const size_t bytes = place ? place->function.size() + non_callers.size() * Encoder::kMaxNumberBytes : 0;
  recording.definitions.Write(wire::Record::kFaultReport, bytes, [&](Encoder& out) {
    out.Number(Report::kTimeNs, now);
    out.Number(Report::kSource, fault.source);
    out.Number(Report::kTrap, fault.trap);
    out.Number(Report::kClusterError, fault.cluster_error);
    if (fault.page) {
      out.Always(Report::kPage, fault.page->address);
      out.Always(Report::kAccess, fault.page->access);
      out.Number(Report::kOnHost, on_host);
    }
    if (!fault.instructions.empty()) {
      out.Number(Report::kWarpError, fault.instructions.front().error);
      out.Number(Report::kAddress, fault.instructions.front().address);
      out.Number(Report::kPc, fault.instructions.front().pc);
    }
    if (!place) return;
    out.Number(Report::kKernel, place->kernel);
    out.Text(Report::kFunction, place->function);
    out.Packed(Report::kNonCallers, std::span(non_callers));
    out.Number(Report::kContext, place->context);
    out.Number(Report::kOffset, place->offset);
    if (image != nullptr && !image->lines.empty()) out.Number(Report::kImage, image->number);
    out.Number(Report::kImageDropped, image != nullptr && image->lines_dropped);
  });
}

void WriteDeviceAssert(std::string_view line, Recording& recording) {
  recording.definitions.Write(wire::Record::kDeviceAssert, line.size(),
                              [&](Encoder& out) { out.Text(wire::DeviceAssert::kText, line); });
  const AssertedCondition condition = ConditionOf(line);
  const uint64_t file = NameHash(condition.file);
  const uint64_t expression = NameHash(condition.expression);
  const auto holds_it = [&](const LoadedCode::Image& image, const Kernel& kernel) {
    return image.asserting_code.contains(kernel.name_hash) && image.strings.contains(file) &&
           image.strings.contains(expression);
  };
  const auto holds_its_line = [&](const LoadedCode::Image& image, const Kernel& kernel) {
    const auto spells_it = [&](uint64_t function) {
      const auto code = image.asserting_code.find(function);
      return code != image.asserting_code.end() && std::ranges::binary_search(code->second, condition.line);
    };
    // A kernel without any number has instructions that are not known.
    return holds_it(image, kernel) &&
           (image.asserting_code.at(kernel.name_hash).empty() || MayRun(image, kernel, spells_it));
  };
  std::vector<uint32_t> without = recording.loaded_code.KernelsWithout(holds_its_line);
  // A line that no kernel spells out was computed.
  if (without.empty()) without = recording.loaded_code.KernelsWithout(holds_it);
  WriteKernels(wire::Record::kKernelsWithout, wire::KernelsWithout::kAssertion, without, recording.definitions);
}

}  // namespace culprit::shim
