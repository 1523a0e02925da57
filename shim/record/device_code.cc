#include "shim/record/device_code.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <set>

#include "shim/protocol/addresses.h"
#include "shim/protocol/gpu_launches.h"
#include "shim/record/instruction.h"
#include "shim/record/memory_uses.h"

namespace culprit::shim {
namespace {

constexpr std::string_view kParametersPrefix = ".nv.constant0.";  // only a kernel has such a section

struct Holds {
  bool trigger = false;
  bool trap = false;
  bool frame_check = false;  // a trap for the case that the stack has no room for the function's own frame
};

// A check that comes later is alloca's.
bool EndsFrameCheck(std::string_view code, size_t at, unsigned architecture) {
  constexpr size_t kCheckBytes = 3 * protocol::kInstructionBytes;
  constexpr size_t kPrologueBytes = 8 * protocol::kInstructionBytes;
  return at >= kCheckBytes && at < kPrologueBytes &&
         Instruction(code, at - kCheckBytes, architecture).ReadsStackLimit();
}

Holds Search(std::string_view code, unsigned architecture) {
  Holds holds;
  for (size_t at = 0; at < code.size(); at += protocol::kInstructionBytes) {
    const Instruction instruction(code, at, architecture);
    // In the form that an instruction without sources has.
    const bool bare = instruction.form() == Instruction::Form::kIR;
    holds.trigger |= bare && instruction.operation() == Operation::kPreExit;
    if (bare && instruction.operation() == Operation::kBpt)
      (EndsFrameCheck(code, at, architecture) ? holds.frame_check : holds.trap) = true;
  }
  return holds;
}

std::vector<uint32_t> Immediates(std::string_view code, unsigned architecture) {
  std::set<uint32_t> values;
  for (size_t at = 0; at < code.size(); at += protocol::kInstructionBytes) {
    if (const std::optional<uint32_t> value = Instruction(code, at, architecture).Immediate()) values.insert(*value);
  }
  return {values.begin(), values.end()};
}

void FindAssertions(const Cubin& cubin, DeviceCode& code) {
  for (const std::string_view function : cubin.FunctionsThatNeed({"__assertfail"})) code.asserting_code[function] = {};
  if (code.asserting_code.empty()) return;
  for (uint64_t index = 0; index < cubin.SymbolCount(); ++index) {
    const Cubin::Symbol symbol = cubin.SymbolAt(index);
    if (symbol.section.name == Cubin::kInitializedData) code.strings.push_back(StringAt(symbol.Contents(), 0));
  }
  if (!cubin.HasKnownInstructions()) return;
  for (const auto& [header, name, contents] : cubin.sections()) {
    if (!name.starts_with(Cubin::kCodePrefix)) continue;
    const std::string_view function = name.substr(Cubin::kCodePrefix.size());
    if (code.IsKernel(function) && !code.asserting_code.contains(function)) continue;
    code.asserting_code[function] = Immediates(contents, cubin.Architecture());
  }
}

void FindUnreadArguments(const Cubin& cubin, DeviceCode& code) {
  const std::map<std::string_view, Cubin::Parameters> parameters = cubin.ParametersByKernel();
  for (const auto& [header, name, contents] : cubin.sections()) {
    if (!name.starts_with(Cubin::kCodePrefix)) continue;
    if (const auto kernel = parameters.find(name.substr(Cubin::kCodePrefix.size())); kernel != parameters.end())
      code.unread_arguments.try_emplace(kernel->first, contents, cubin.Architecture(), kernel->second);
  }
}

void FindLaunchingKernels(const Cubin& cubin, DeviceCode& code) {
  std::vector<std::string_view> functions = cubin.FunctionsThatNeed(protocol::NamesGpuLaunch);
  std::ranges::sort(functions);
  std::ranges::set_intersection(code.kernels, functions, std::back_inserter(code.launching_kernels));
}

// Under -G or -rdc, a trigger can lie in a device function with code of its own.
void FindCallersOfTriggers(const Cubin& cubin, DeviceCode& code) {
  if (std::ranges::all_of(code.triggering_kernels, [&](std::string_view name) { return code.IsKernel(name); })) return;
  const MemoryUses uses(cubin);
  const std::set triggering(code.triggering_kernels.begin(), code.triggering_kernels.end());
  code.triggering_kernels = code.kernels;
  std::erase_if(code.triggering_kernels, [&](std::string_view kernel) {
    return !uses.MayRun(std::string(kernel), [&](std::string_view name) { return triggering.contains(name); });
  });
}

}  // namespace

std::string KeepOnlyLines(const Cubin& cubin) {
  constexpr std::array<std::string_view, 7> kKept = {".shstrtab",  ".strtab",          ".symtab",        ".debug_line",
                                                     ".debug_str", ".rela.debug_line", ".rel.debug_line"};
  Elf64_Ehdr header = cubin.header();
  std::string image(sizeof header, '\0');
  std::vector<Elf64_Shdr> sections;
  for (auto [section, name, contents] : cubin.sections()) {
    if (std::ranges::count(kKept, name) != 0) {
      section.sh_offset = image.size();
      image += contents;
      image.resize((image.size() + 7) / 8 * 8);
    } else if (section.sh_type != SHT_NULL) {
      section.sh_type = SHT_NOBITS;
      section.sh_offset = 0;
    }
    sections.push_back(section);
  }
  header.e_phoff = header.e_phnum = 0;
  header.e_shoff = image.size();
  std::memcpy(image.data(), &header, sizeof header);
  return image.append(reinterpret_cast<const char*>(sections.data()), sections.size() * sizeof(Elf64_Shdr));
}

DeviceCode InspectDeviceCode(const Cubin& cubin, bool with_causes) {
  DeviceCode result;
  const bool known_opcodes = cubin.HasKnownInstructions();
  bool checks_frames = false;
  for (const auto& [header, name, contents] : cubin.sections()) {
    if (name.starts_with(Cubin::kCodePrefix)) {
      const std::string_view function = name.substr(Cubin::kCodePrefix.size());
      result.functions.push_back({function, contents.size()});
      const Holds holds = Search(contents, cubin.Architecture());
      if (holds.trigger) result.triggering_kernels.push_back(function);
      if (with_causes && (!known_opcodes || holds.trap)) result.trapping_functions.push_back(function);
      checks_frames |= holds.frame_check;
    }
    if (name.starts_with(kParametersPrefix)) result.kernels.push_back(name.substr(kParametersPrefix.size()));
    if (name == ".debug_line") result.has_lines = true;
    if (name == ".strtab" && protocol::NamesGpuLaunch(contents)) result.launches_kernels = true;
    if (name == ".note.nv.tkinfo") {
      constexpr std::string_view kRelease = "release ";
      if (const size_t at = contents.find(kRelease); at != std::string_view::npos) {
        result.toolkit_version = contents.substr(at + kRelease.size(), 8);
        result.toolkit_version = result.toolkit_version.substr(0, result.toolkit_version.find(','));
      }
    }
  }
  std::ranges::sort(result.kernels);
  FindCallersOfTriggers(cubin, result);
  if (!with_causes) return result;
  if (result.launches_kernels) FindLaunchingKernels(cubin, result);
  FindAssertions(cubin, result);
  FindUnreadArguments(cubin, result);
  // The driver's own code traps when it is given a pointer that is not, or no longer, the heap's.
  std::ranges::copy(cubin.FunctionsThatNeed({"free"}), std::back_inserter(result.trapping_functions));
  if (checks_frames)
    std::ranges::copy(cubin.KernelsWithUnboundedStack(), std::back_inserter(result.trapping_functions));
  return result;
}

}  // namespace culprit::shim
