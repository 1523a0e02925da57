#include "shim/record/register_origins.h"

#include <algorithm>
#include <initializer_list>

namespace culprit::shim {
namespace {

using Form = Instruction::Form;

constexpr size_t kFirstArgument = 4;  // R4

// What is added to a kernel's argument is an index.
Origin Sum(Origin a, Origin b) {
  const auto is_base = [](Origin origin) { return origin == Origin::kArguments || origin == Origin::kGiven; };
  if (is_base(a) == is_base(b)) return std::max(a, b);
  return is_base(a) ? a : b;
}

// How an instruction's result comes from its sources A, B and C. Factors and shifted values are numbers.
enum class Result : uint8_t {
  kUnrelated,
  kNumber,
  kLoad,
  kLocalLoad,
  kConstant,
  kA,
  kB,
  kEither,
  kSumOfTwo,
  kSum,
  kProductPlusC
};
// How many registers it fills.
enum class Width : uint8_t { kOne, kTwo, kOfLoad, kOfMove, kOfSelection, kOfUniformSelection, kOfSum, kOfExtreme };
// How it comes by a global address. The low or the high source may be a uniform register that is added to it.
enum class Access : uint8_t { kNone, kPlain, kLowUniform, kHighUniform, kBulk, kTensorMap, kTexture };

struct Rule {
  Result result = Result::kUnrelated;
  Width width = Width::kOne;
  Access access = Access::kNone;
  bool reads_uniform = false;
  bool writes_uniform = false;
};

constexpr std::array<Rule, kOperations> kRules = [] {
  using enum Operation;
  std::array<Rule, kOperations> rules{};
  const auto set = [&](std::initializer_list<Operation> operations, Rule rule) {
    for (const Operation operation : operations) rules[static_cast<size_t>(operation)] = rule;
  };
  set({kShf}, {Result::kNumber});
  set({kCs2r}, {Result::kNumber, Width::kOfMove});
  set({kLdl}, {Result::kLocalLoad, Width::kOfLoad});
  set({kLd, kLdg}, {Result::kLoad, Width::kOfLoad, Access::kLowUniform});
  set({kLds}, {Result::kLoad, Width::kOfLoad});
  set({kLdc, kLdcu, kUldc, kUldcIndexed}, {Result::kConstant, Width::kOfLoad});
  set({kR2ur, kR2urEarly, kShfl}, {Result::kA});
  set({kMov, kUmov}, {Result::kB, Width::kOfMove});
  set({kLea, kUlea}, {Result::kB});
  set({kSel}, {Result::kEither, Width::kOfSelection});
  set({kUsel}, {Result::kEither, Width::kOfUniformSelection});
  set({kImnmx}, {Result::kEither, Width::kOfExtreme});
  set({kIadd}, {Result::kSumOfTwo, Width::kOfSum});
  set({kViadd}, {Result::kSumOfTwo});
  set({kIadd3, kUiadd3, kLop3, kUlop3}, {Result::kSum});
  set({kUiadd3Wide}, {Result::kSum, Width::kTwo});
  set({kImad, kUimad}, {Result::kProductPlusC});
  set({kImadWide, kUimadWide}, {Result::kProductPlusC, Width::kTwo});
  set({kSt, kStg, kAtom, kAtomFloat, kAtomg, kAtomgFloat, kRed, kRedFloat}, {.access = Access::kHighUniform});
  set({kLdg256, kStg256, kAtomCas, kAtomgCas, kLdgsts}, {.access = Access::kPlain});
  set({kUblkcp, kUblkred}, {.access = Access::kBulk});
  set({kUtmaldg, kUtmastg, kUtmaredg}, {.access = Access::kTensorMap});
  for (size_t number = 0; number < kOperations; ++number) {
    const auto operation = static_cast<Operation>(number);
    if (UsesTextureOrSurface(operation)) rules[number].access = Access::kTexture;
    rules[number].reads_uniform = ReadsUniformRegisters(operation);
    rules[number].writes_uniform = WritesUniformRegister(operation);
  }
  return rules;
}();

unsigned WordsOf(Width width, const Instruction& in) {
  constexpr int kWideMove = 80;
  constexpr int kWideSum = 73;
  constexpr int kWideExtreme = 74;
  const bool wide_immediate = in.form() == Form::kRI;
  switch (width) {
    case Width::kOne:
      return 1;
    case Width::kTwo:
      return 2;
    case Width::kOfLoad:
      return in.MovedWords();
    case Width::kOfMove:
      return wide_immediate || in.Bit(kWideMove) ? 2 : 1;
    case Width::kOfSelection:
      return wide_immediate || in.form() == Form::kRC ? 2 : 1;
    case Width::kOfUniformSelection:
      return wide_immediate || in.form() == Form::kUR ? 2 : 1;
    case Width::kOfSum:
      return in.Bit(kWideSum) ? 2 : 1;
    case Width::kOfExtreme:
      return in.Bit(kWideExtreme) ? 2 : 1;
  }
  return 1;
}

}  // namespace

// One word of each of an instruction's sources.
class RegisterOrigins::Sources {
 public:
  Sources(const RegisterOrigins& registers, const Instruction& in, const Rule& rule, unsigned word)
      : registers_(registers), in_(in), rule_(rule), word_(word) {}

  [[nodiscard]] Origin ResultOf(bool wide, Origin address) const {
    switch (rule_.result) {
      case Result::kUnrelated:
      case Result::kNumber:
        return Origin::kNumber;
      case Result::kLoad:
        return address == Origin::kArguments ? Origin::kGiven : word_ % 2 == 1 ? Origin::kLoaded : Origin::kNumber;
      case Result::kLocalLoad:
        // What lies at a fixed place was spilled, and is nearly always data.
        return word_ % 2 == 1 && in_.Field(Instruction::kFirstSource, 8) != Instruction::kStackPointer
                   ? registers_.origins_[kLocal]
                   : Origin::kNumber;
      case Result::kConstant:
        return Constant();
      case Result::kA:
        return A();
      case Result::kB:
        return B();
      case Result::kEither:
        return std::max(A(), wide && in_.form() == Form::kRC ? Register(Instruction::kLowSource) : B());
      case Result::kSumOfTwo:
        return Sum(A(), B());
      case Result::kSum:
        return Sum(Sum(A(), B()), C());
      case Result::kProductPlusC:
        return !wide && in_.form() == Form::kIR && in_.Field(Instruction::kLowSource, 32) == 1 ? Sum(A(), C()) : C();
    }
    return Origin::kNumber;
  }

  [[nodiscard]] Origin Address() const {
    constexpr int kHasUniform = 91;
    constexpr int kToShared = 73;
    constexpr int kFromShared = 74;
    if (rule_.access == Access::kTexture) return Origin::kLoaded;
    // The address in a map is among the kernel's arguments only if the map is.
    if (rule_.access == Access::kTensorMap)
      return Uniform(Instruction::kFirstSource) == Origin::kArguments ? Origin::kGiven : Origin::kLoaded;
    if (rule_.access == Access::kBulk) {
      if (!in_.Bit(kFromShared)) return Uniform(Instruction::kFirstSource);
      return in_.Bit(kToShared) ? Origin::kNumber : Uniform(Instruction::kLowSource);
    }
    // Code for sm_75 adds a uniform register to it. Later code nearly always has a descriptor in that field.
    if (rule_.access == Access::kPlain || in_.architecture() >= 80 || !in_.Bit(kHasUniform)) return A();
    return Sum(A(), Uniform(rule_.access == Access::kLowUniform ? Instruction::kLowSource : Instruction::kHighSource));
  }

 private:
  [[nodiscard]] Origin Uniform(int field) const {
    return registers_.origins_[kFirstUniform + in_.Field(field, 8) + word_];
  }
  [[nodiscard]] Origin Register(int field) const {
    return registers_.origins_[(rule_.reads_uniform ? kFirstUniform : 0) + in_.Field(field, 8) + word_];
  }
  [[nodiscard]] Origin Constant() const {
    const std::optional<ConstantOperand> operand = in_.Constant();
    if (!operand) return Origin::kGiven;
    const uint64_t word = operand->offset / sizeof(uint32_t) + word_;
    if (operand->bank == ConstantOperand::kVariablesBank) return word % 2 == 1 ? Origin::kLoaded : Origin::kNumber;
    const bool of_arguments = operand->bank == ConstantOperand::kArgumentsBank && !operand->indexed &&
                              ConstantOperand::LeadsToArguments(word * sizeof(uint32_t), in_.architecture());
    return of_arguments ? Origin::kArguments : Origin::kGiven;
  }

  [[nodiscard]] Origin A() const { return Register(Instruction::kFirstSource); }
  [[nodiscard]] Origin B() const { return Swapped() ? Register(Instruction::kHighSource) : Low(); }
  [[nodiscard]] Origin C() const { return Swapped() ? Low() : Register(Instruction::kHighSource); }
  [[nodiscard]] bool Swapped() const {
    return in_.form() == Form::kRI || in_.form() == Form::kRC || in_.form() == Form::kRU;
  }
  [[nodiscard]] Origin Low() const {
    const Form form = in_.form();
    if (form == Form::kRR) return Register(Instruction::kLowSource);
    if (form == Form::kUR || form == Form::kRU) return Uniform(Instruction::kLowSource);
    return form == Form::kRC || form == Form::kCR ? Constant() : Origin::kNumber;
  }

  const RegisterOrigins& registers_;
  const Instruction& in_;
  const Rule& rule_;
  unsigned word_;
};

[[gnu::flatten]] Origin RegisterOrigins::Apply(const Instruction& in) {
  const Rule& rule = kRules[static_cast<size_t>(in.operation())];
  const Origin address = rule.access == Access::kNone ? Origin::kNumber : Sources(*this, in, rule, 1).Address();
  const uint64_t number = in.Field(Instruction::kDestination, 8);
  Origin* const destination = origins_.data() + (rule.writes_uniform ? kFirstUniform : 0) + number;
  if (in.operation() == Operation::kStl) {
    for (unsigned word = 1; word < in.MovedWords(); word += 2)
      origins_[kLocal] = std::max(origins_[kLocal], origins_[in.Field(Instruction::kLowSource, 8) + word]);
  } else if (rule.result == Result::kUnrelated) {
    if (number != 0) *destination = Origin::kNumber;  // one without a destination has a zero in its place
  } else if (!Instruction::IsZeroRegister(number, rule.writes_uniform)) {
    // A source that overlaps the destination does so word for word.
    const unsigned words = WordsOf(rule.width, in);
    for (unsigned word = 0; word < words; ++word)
      destination[word] = Sources(*this, in, rule, word).ResultOf(words > 1, address);
  }
  return address;
}

void RegisterOrigins::Join(const RegisterOrigins& other) {
  const auto theirs = other.origins_;  // a copy cannot overlap, so the loop is vectorized
  for (size_t i = 0; i < origins_.size(); ++i) origins_[i] = std::max(origins_[i], theirs[i]);
}

bool RegisterOrigins::AnyLoaded() const { return std::ranges::count(origins_, Origin::kLoaded) != 0; }

void RegisterOrigins::Receive(unsigned pairs) {
  for (size_t pair = 0; pair < pairs; ++pair) origins_[kFirstArgument + 2 * pair + 1] = Origin::kHanded;
}

bool RegisterOrigins::HandOnLoaded(unsigned pairs) const {
  for (size_t pair = 0; pair < pairs; ++pair) {
    if (origins_[kFirstArgument + 2 * pair + 1] == Origin::kLoaded) return true;
  }
  return false;
}

}  // namespace culprit::shim
