#include "shim/record/unread_arguments.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "shim/protocol/addresses.h"
#include "shim/record/instruction.h"

namespace culprit::shim {
namespace {

constexpr uint32_t kCellBytes = 4;
constexpr unsigned kOldestChecked = 75;
constexpr unsigned kNewestChecked = 121;

// Of the slots in front of the arguments, those that are known not to lead to them: the launch's sizes, the stack, the
// windows of shared and local memory, and the descriptor of global memory.
bool IsHarmlessSlot(uint64_t offset, unsigned architecture) {
  const auto within = [offset](uint64_t first, uint64_t end) { return first <= offset && offset < end; };
  if (architecture < 90) return within(0, 0x30) || within(0x118, 0x120);
  if (architecture < 100) return within(0, 0x30) || within(0x140, 0x160) || within(0x208, 0x210);
  return within(0x2f8, 0x300) || within(0x358, 0x380);
}

}  // namespace

UnreadArguments::UnreadArguments(std::string_view code, unsigned architecture, Cubin::Parameters parameters) {
  if (architecture < kOldestChecked || architecture > kNewestChecked) return;
  std::vector<bool> unread((parameters.bytes + kCellBytes - 1) / kCellBytes, true);
  for (size_t at = 0; at < code.size(); at += protocol::kInstructionBytes) {
    const Instruction instruction(code, at, architecture);
    const std::optional<ConstantOperand> operand = instruction.Constant();
    if (!operand || operand->bank != ConstantOperand::kArgumentsBank) continue;
    if (operand->indexed) return;
    if (IsHarmlessSlot(operand->offset, architecture)) continue;
    if (operand->offset < parameters.offset) return;
    const size_t first = (operand->offset - parameters.offset) / kCellBytes;
    for (size_t cell = first; cell < std::min(first + instruction.MostConstantWords(), unread.size()); ++cell)
      unread[cell] = false;
  }
  bytes_ = parameters.bytes;
  unread_ = std::move(unread);
}

bool UnreadArguments::Intersect(const UnreadArguments& other) {
  const std::vector<bool> before = unread_;
  for (size_t cell = 0; cell < unread_.size(); ++cell)
    unread_[cell] = unread_[cell] && other.bytes_ == bytes_ && other.unread_[cell];
  return unread_ != before;
}

bool UnreadArguments::SplitsWord(uint32_t offset, uint32_t of_bytes) const {
  return of_bytes == bytes_ && offset + 2 * kCellBytes <= bytes_ &&
         (unread_[offset / kCellBytes] || unread_[offset / kCellBytes + 1]);
}

}  // namespace culprit::shim
