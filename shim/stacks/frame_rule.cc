// libunwind cannot be linked into a shared library on Debian, and libgcc's unwinder interprets the frame information
// anew for each frame of each call. So libgcc finds the entry, and this file reduces it once.
#include "shim/stacks/frame_rule.h"

#include <array>
#include <cstring>
#include <string_view>

#include "shim/guards/fork_guard.h"

struct UnwindBases {
  void* text;
  void* data;
  void* function;
};
extern "C" const uint8_t* _Unwind_Find_FDE(void* pc, UnwindBases* bases);  // NOLINT: libgcc's name

namespace culprit::shim {
namespace {

// The registers' numbers are from the x86-64 psABI, the operations and instructions from DWARF 5, 7.7.1 and 7.24.
constexpr uint64_t kRbp = 6;
constexpr uint64_t kRsp = 7;
constexpr uint64_t kReturnAddress = 16;
constexpr uint8_t kOpBregRbp = 0x76;
constexpr uint8_t kOpDeref = 0x06;

enum Instruction : uint8_t {
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefCfa = 0x0c,
  kDefCfaRegister = 0x0d,
  kDefCfaOffset = 0x0e,
  kDefCfaExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSigned = 0x11,
  kDefCfaSigned = 0x12,
  kDefCfaOffsetSigned = 0x13,
  kValueExpression = 0x16,
  kArgumentsSize = 0x2e,
  kAdvance = 0x40,  // these three carry an operand in their low six bits
  kOffset = 0x80,
  kRestore = 0xc0,
};

struct Cursor {
  const uint8_t* at;

  template <typename Value>
  Value Fixed() {
    Value value{};
    std::memcpy(&value, at, sizeof value);
    at += sizeof value;
    return value;
  }

  uint64_t Leb(bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte = 0;
    do {
      byte = *at++;
      value |= static_cast<uint64_t>(byte & 0x7f) << (shift & 63);
      shift += 7;
    } while ((byte & 0x80) != 0);
    return is_signed && shift < 64 && (byte & 0x40) != 0 ? value | ~uint64_t{0} << shift : value;
  }
  uint64_t Unsigned() { return Leb(false); }
  int64_t Signed() { return static_cast<int64_t>(Leb(true)); }

  Cursor Block() {
    const uint64_t size = Unsigned();
    const Cursor block{at};
    at += size;
    return block;
  }

  void SkipPointer(uint8_t encoding) {
    constexpr std::array<int, 8> kSizes = {8, 0, 2, 4, 8, 0, 0, 0};
    if ((encoding & 7) == 1) Unsigned();
    at += kSizes[encoding & 7];
  }
};

class Interpreter {
 public:
  Interpreter(uint64_t target, uint64_t code_alignment, int64_t data_alignment)
      : target_(target), code_alignment_(code_alignment), data_alignment_(data_alignment) {}

  void Run(Cursor code, const uint8_t* end) {
    while (code.at < end && location_ <= target_ && understood_) Step(code);
  }

  [[nodiscard]] FrameRule Result() const { return understood_ ? rule_ : FrameRule{}; }

 private:
  void SetBase(uint64_t reg) {
    rule_.base = FrameRule::kEnd;
    if (reg == kRsp) rule_.base = FrameRule::kStackPointer;
    if (reg == kRbp) rule_.base = FrameRule::kFramePointer;
  }

  void Save(uint64_t reg, int64_t factored) {
    if (reg == kRbp) rule_.saved_frame_pointer = static_cast<int16_t>(factored * data_alignment_);
  }

  // GCC's form for a function that realigns its stack: the address is stored at an offset from rbp.
  void DefineByExpression(Cursor expression) {
    rule_.base = FrameRule::kEnd;
    if (*expression.at++ != kOpBregRbp) return;
    rule_.offset = static_cast<int32_t>(expression.Signed());
    if (*expression.at == kOpDeref) rule_.base = FrameRule::kSavedAtFramePointer;
  }

  void Step(Cursor& code) {
    const uint8_t byte = *code.at++;
    const uint8_t operand = byte & 0x3f;
    const uint8_t instruction = byte >= kAdvance ? byte & 0xc0 : byte;
    switch (instruction) {
      case kNop:
        break;
      case kAdvance:
        location_ += operand * code_alignment_;
        break;
      case kAdvance1:
        location_ += code.Fixed<uint8_t>() * code_alignment_;
        break;
      case kAdvance2:
        location_ += code.Fixed<uint16_t>() * code_alignment_;
        break;
      case kAdvance4:
        location_ += code.Fixed<uint32_t>() * code_alignment_;
        break;
      case kOffset:
        Save(operand, static_cast<int64_t>(code.Unsigned()));
        break;
      case kOffsetExtended:
      case kOffsetExtendedSigned: {
        const uint64_t reg = code.Unsigned();
        Save(reg, static_cast<int64_t>(code.Leb(instruction == kOffsetExtendedSigned)));
        break;
      }
      case kRestore:
        Save(operand, 0);
        break;
      case kRestoreExtended:
      case kSameValue:
        Save(code.Unsigned(), 0);
        break;
      case kUndefined:  // of the return address: the outermost frame
        understood_ = code.Unsigned() != kReturnAddress;
        break;
      case kRegister:
        understood_ = code.Unsigned() != kReturnAddress;
        code.Unsigned();
        break;
      case kRememberState:
        understood_ = depth_ < remembered_.size();
        if (understood_) remembered_[depth_++] = rule_;
        break;
      case kRestoreState:
        understood_ = depth_ > 0;
        if (understood_) rule_ = remembered_[--depth_];
        break;
      case kDefCfa:
        SetBase(code.Unsigned());
        [[fallthrough]];
      case kDefCfaOffset:
        rule_.offset = static_cast<int32_t>(code.Unsigned());
        break;
      case kDefCfaSigned:
        SetBase(code.Unsigned());
        [[fallthrough]];
      case kDefCfaOffsetSigned:
        rule_.offset = static_cast<int32_t>(code.Signed() * data_alignment_);
        break;
      case kDefCfaRegister:
        SetBase(code.Unsigned());
        break;
      case kDefCfaExpression:
        DefineByExpression(code.Block());
        break;
      case kExpression:
      case kValueExpression:
        understood_ = code.Unsigned() != kReturnAddress;
        code.Block();
        break;
      case kArgumentsSize:
        code.Unsigned();
        break;
      default:
        understood_ = false;
    }
  }

  const uint64_t target_;
  const uint64_t code_alignment_;
  const int64_t data_alignment_;
  uint64_t location_ = 0;
  FrameRule rule_;
  std::array<FrameRule, 8> remembered_;
  size_t depth_ = 0;
  bool understood_ = true;
};

uint8_t PointerEncoding(std::string_view augmentation, Cursor data) {
  for (const char letter : augmentation) {
    if (letter == 'R') return *data.at;
    if (letter == 'L') ++data.at;
    if (letter == 'P') data.SkipPointer(*data.at++);
  }
  return 0;
}

}  // namespace

FrameRule FindFrameRule(uintptr_t return_address) {
  const uintptr_t pc = return_address - 1;
  UnwindBases bases{};
  const ForkGuard guard;
  Cursor entry{_Unwind_Find_FDE(reinterpret_cast<void*>(pc), &bases)};
  if (entry.at == nullptr) return {};
  const auto entry_size = entry.Fixed<uint32_t>();
  const uint8_t* const entry_body = entry.at;

  Cursor common{entry_body - entry.Fixed<uint32_t>()};
  const auto common_size = common.Fixed<uint32_t>();
  const uint8_t* const common_end = common.at + common_size;
  common.at += 5;  // the id and the version
  const std::string_view augmentation(reinterpret_cast<const char*>(common.at));
  common.at += augmentation.size() + 1;
  const uint64_t code_alignment = common.Unsigned();
  const int64_t data_alignment = common.Signed();
  common.Unsigned();  // the return address's column
  const bool augmented = augmentation.starts_with('z');
  const uint8_t encoding = augmented ? PointerEncoding(augmentation, common.Block()) : 0;

  entry.SkipPointer(encoding);
  entry.SkipPointer(encoding);
  if (augmented) entry.Block();

  Interpreter interpreter(pc - reinterpret_cast<uintptr_t>(bases.function), code_alignment, data_alignment);
  interpreter.Run(common, common_end);
  interpreter.Run(entry, entry_body + entry_size);
  return interpreter.Result();
}

}  // namespace culprit::shim
