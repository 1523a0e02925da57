#include "collector/dump/gpu_dump.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "collector/dump/cubin.h"
#include "collector/dump/dump_file.h"
#include "collector/report/text.h"

namespace culprit {
namespace {

constexpr size_t kMaxCallers = 16;

// By the number of CUDBGException_t.
constexpr std::array<std::string_view, 36> kExceptions = {"",
                                                          DumpedFault::kIllegalAddress,
                                                          "stack overflow",
                                                          "hardware stack overflow",
                                                          "illegal instruction",
                                                          "shared or local address out of range",
                                                          "misaligned address",
                                                          "invalid address space",
                                                          "invalid program counter",
                                                          "hardware stack overflow",
                                                          DumpedFault::kIllegalAddress,
                                                          "misaligned address",
                                                          "failed assert",
                                                          "failed device system call",
                                                          DumpedFault::kIllegalAddress,
                                                          "system-wide atomic on memory that cannot migrate",
                                                          "invalid system-wide atomic",
                                                          "cluster address out of range",
                                                          "cluster block not present",
                                                          "overwritten stack canary",
                                                          "illegal tensor memory access",
                                                          "tensor memory leak",
                                                          "call that needs a newer driver",
                                                          "misaligned program counter",
                                                          "program counter overflow",
                                                          "misaligned register",
                                                          "illegal instruction",
                                                          "illegal instruction parameter",
                                                          "register out of range",
                                                          "invalid constant address",
                                                          DumpedFault::kIllegalAddress,
                                                          "bad barrier arrival",
                                                          "uncorrectable memory error in a cluster",
                                                          "API stack overflow",
                                                          "block not present",
                                                          "stack overflow"};

void SetException(uint32_t code, DumpedFault& fault) {
  constexpr uint32_t kOutsideOtherBlock = 17;
  constexpr uint32_t kBlockNotRunning = 18;
  fault.exception = code < kExceptions.size() ? std::string(kExceptions[code]) : Format("GPU exception {}", code);
  fault.in_cluster = code == kOutsideOtherBlock || code == kBlockNotRunning;
}

// What the tables say, before the code images are asked.
struct Evidence {
  DumpedFault fault;
  uint64_t error_pc = 0;
  std::vector<uint64_t> callers;  // innermost first
  uint64_t entry_pc = 0;
};

std::vector<uint64_t> Callers(const dump::File& file, dump::Place thread) {
  const std::vector<uint32_t> tables = file.Find(dump::Table::kCallers, thread);
  if (tables.empty()) return {};
  auto entries = file.Read<dump::Caller>(tables[0]);
  std::ranges::sort(entries, {}, &dump::Caller::level);
  entries.resize(std::min(entries.size(), kMaxCallers));
  std::vector<uint64_t> calls;
  calls.reserve(entries.size());
  for (const dump::Caller& caller : entries) calls.push_back(caller.return_pc - 1);
  return calls;
}

void AddThread(const dump::File& file, const dump::Entry<dump::Thread>& thread, Evidence& evidence) {
  evidence.fault.where.thread = thread.index;
  evidence.error_pc = thread.pc;
  evidence.callers = Callers(file, thread.place);
}

void AddBlock(const dump::File& file, const dump::Entry<dump::Block>& block, Evidence& evidence) {
  evidence.fault.where.block = block.index;
  const dump::Place device = file.ParentOf(block.parent.section);
  const auto grid = file.First<dump::Grid>([&](const dump::Grid& each) { return each.id == block.grid; }, device);
  if (!grid) return;
  evidence.entry_pc = grid->entry_pc;
  evidence.fault.grid_shape = grid->shape;
  evidence.fault.block_shape = grid->block_shape;
  const std::vector<uint32_t> parameters = file.Find(dump::Table::kParameters, grid->place);
  if (!parameters.empty()) evidence.fault.parameters = file.Bytes(parameters[0]);
}

std::optional<Evidence> FromWarp(const dump::File& file) {
  const auto faulted = [](const dump::Thread& thread) { return thread.exception != 0; };
  auto warp = file.First<dump::Warp>([](const dump::Warp& each) { return each.has_error_pc != 0; });
  const auto thread = file.First<dump::Thread>(faulted, warp ? std::optional(warp->place) : std::nullopt);
  if (!warp && thread) warp = file.At<dump::Warp>(thread->parent);
  if (!warp) return std::nullopt;

  Evidence evidence;
  if (thread) {
    SetException(thread->exception, evidence.fault);
    AddThread(file, *thread, evidence);
  }
  if (warp->has_error_pc != 0) evidence.error_pc = warp->error_pc;  // the thread itself may have run on
  if (const auto block = file.At<dump::Block>(warp->parent)) {
    AddBlock(file, *block, evidence);
    const auto sm = file.At<dump::Sm>(block->parent);
    if (!thread && sm) SetException(sm->exception, evidence.fault);
  }
  return evidence;
}

// A store faults late: its warp may have ended by then.
std::optional<Evidence> FromSm(const dump::File& file) {
  auto sm = file.First<dump::Sm>([](const dump::Sm& each) { return each.exception != 0 && each.has_error_pc != 0; });
  if (!sm) sm = file.First<dump::Sm>([](const dump::Sm& each) { return each.exception != 0; });
  if (!sm) return std::nullopt;
  Evidence evidence;
  SetException(sm->exception, evidence.fault);
  if (sm->has_error_pc != 0) evidence.error_pc = sm->error_pc;
  return evidence;
}

// A trap is no exception. Its warp stands still behind the instruction.
std::optional<Evidence> FromTrap(const dump::File& file) {
  const auto warp = file.First<dump::Warp>([](const dump::Warp& each) { return each.at_breakpoint != 0; });
  if (!warp) return std::nullopt;
  Evidence evidence;
  evidence.fault.exception = "trap";
  evidence.fault.trap = true;
  const auto active = [&](const dump::Thread& each) { return (warp->active_lanes >> each.lane % 32 & 1) != 0; };
  if (const auto thread = file.First<dump::Thread>(active, warp->place)) {
    AddThread(file, *thread, evidence);
    --evidence.error_pc;
  }
  if (const auto block = file.At<dump::Block>(warp->parent)) AddBlock(file, *block, evidence);
  return evidence;
}

void AddCode(const dump::File& file, libraries::OwnPatterns own, Evidence& evidence) {
  std::vector<uint64_t> stack = {evidence.error_pc};
  stack.insert(stack.end(), evidence.callers.begin(), evidence.callers.end());
  std::vector<std::optional<Frame>> frames(stack.size());
  const uint64_t in_kernel = evidence.entry_pc != 0 ? evidence.entry_pc : evidence.error_pc;
  for (const uint32_t section : file.Find(dump::Table::kCubin)) {
    const Cubin cubin(file.Bytes(section));
    if (evidence.fault.kernel.empty()) evidence.fault.kernel = cubin.KernelAt(in_kernel);
    if (cubin.launches_kernels()) evidence.fault.gpu_launches = true;
    for (size_t i = 0; i < stack.size(); ++i) {
      if (!frames[i]) frames[i] = cubin.Locate(stack[i], own);
    }
  }
  std::vector<Frame> located;
  for (const std::optional<Frame>& frame : frames) {
    if (frame) located.push_back(*frame);
  }
  evidence.fault.where.site = BestFrame(located);
}

}  // namespace

std::optional<DumpedFault> ReadGpuDump(const fs::path& file, libraries::OwnPatterns own) {
  const dump::File tables(file);
  std::optional<Evidence> evidence = FromWarp(tables);
  if (!evidence) evidence = FromSm(tables);
  if (!evidence) evidence = FromTrap(tables);
  if (!evidence) return std::nullopt;
  AddCode(tables, own, *evidence);
  return std::move(evidence->fault);
}

}  // namespace culprit
