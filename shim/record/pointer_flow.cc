#include "shim/record/pointer_flow.h"

#include <map>
#include <utility>

#include "shim/protocol/addresses.h"
#include "shim/record/register_origins.h"

namespace culprit::shim {
namespace {

using protocol::kInstructionBytes;

constexpr unsigned kArgumentPairs = 6;
constexpr unsigned kDeepestCall = 4;  // each takes a few KB of stack

// By places in the code.
using Places = std::map<size_t, RegisterOrigins>;

struct Code {
  std::string_view bytes;
  unsigned architecture;
  Places results;      // what the callees inside this code leave in the registers
  unsigned depth = 0;  // of the callee that is being read
};

struct Outcome {
  PointerFlow flow;
  Places behind;  // where jumps have taken a loaded value back to
  RegisterOrigins returned;
};

// Goes through code once, and carries the registers along each forward jump.
class Walk {
 public:
  enum Purpose : uint8_t {
    kWhole,      // code that no known jump leads to, such as a switch's cases, goes on with the registers before it
    kNextRound,  // from the heads of loops
    kResult,     // from a callee's start
  };

  Walk(Code& code, Purpose purpose, Places starts) : code_(code), purpose_(purpose), ahead_(std::move(starts)) {}

  Outcome Run() && {
    for (size_t at = 0; purpose_ == kResult || !outcome_.flow.follows; at += kInstructionBytes) {
      if (path_ended_ && purpose_ != kWhole) at = ahead_.empty() ? code_.bytes.size() : ahead_.begin()->first;
      if (at >= code_.bytes.size()) break;
      if (!ahead_.empty() && ahead_.begin()->first == at) Arrive();
      path_ended_ = false;
      const Instruction instruction(code_.bytes, at, code_.architecture);
      if (IsControl(instruction.operation())) {
        Control(instruction, at + kInstructionBytes);
      } else {
        const Origin address = registers_.Apply(instruction);
        outcome_.flow.follows = address == Origin::kLoaded;
        if (address == Origin::kHanded) outcome_.flow.takes = true;
      }
    }
    return std::move(outcome_);
  }

 private:
  void Arrive() {
    if (path_ended_) {
      registers_ = ahead_.begin()->second;
    } else {
      registers_.Join(ahead_.begin()->second);
    }
    ahead_.erase(ahead_.begin());
  }

  void Control(const Instruction& instruction, size_t next) {
    const Operation operation = instruction.operation();
    if (operation == Operation::kBra || operation == Operation::kCallRelative) {
      Jump(instruction, next);
    } else if (operation == Operation::kCallAbsolute) {
      if (registers_.HandOnLoaded(kArgumentPairs)) outcome_.flow.hands_on = true;
      registers_.Receive(1);
    } else if (instruction.IsAbsoluteReturn()) {
      if (registers_.HandOnLoaded(1)) outcome_.flow.hands_on = true;
    } else if (operation == Operation::kRet) {
      outcome_.returned.Join(registers_);
    }
    path_ended_ = instruction.EndsPath();
  }

  void Jump(const Instruction& instruction, size_t next) {
    const size_t target = next + instruction.Distance();
    if (target % kInstructionBytes != 0) return;
    if (target >= next) {
      if (purpose_ != kResult || !instruction.IsInnerCall()) Send(ahead_, target);
    } else if (purpose_ == kWhole && registers_.AnyLoaded()) {
      Send(outcome_.behind, target);
    }
    if (instruction.IsInnerCall() && code_.depth < kDeepestCall) registers_.Join(ResultOf(target));
  }

  const RegisterOrigins& ResultOf(size_t callee) {
    const auto [result, is_new] = code_.results.try_emplace(callee);
    if (is_new) {
      ++code_.depth;
      result->second = Walk(code_, kResult, {{callee, {}}}).Run().returned;
      --code_.depth;
    }
    return result->second;
  }

  void Send(Places& places, size_t target) const {
    if (const auto [place, is_new] = places.try_emplace(target, registers_); !is_new) place->second.Join(registers_);
  }

  Code& code_;
  Purpose purpose_;
  Places ahead_;
  RegisterOrigins registers_;
  bool path_ended_ = true;
  Outcome outcome_;
};

}  // namespace

// Every kernel of a module is read while the program waits, so a loop gets two rounds and no more.
PointerFlow FlowOf(std::string_view bytes, unsigned architecture) {
  Code code{bytes, architecture};
  Places entry;
  entry[0].Receive(kArgumentPairs);
  Outcome whole = Walk(code, Walk::kWhole, std::move(entry)).Run();
  if (!whole.flow.follows) whole.flow |= Walk(code, Walk::kNextRound, std::move(whole.behind)).Run().flow;
  return whole.flow;
}

}  // namespace culprit::shim
