#include "shim/record/pointer_flow.h"

#include <map>

#include "shim/protocol/addresses.h"
#include "shim/record/register_origins.h"

namespace culprit::shim {
namespace {

// Goes through the code once, and carries the registers along each forward jump. Every kernel of a module is read while
// the program waits, and going round the loops would double that time.
class Walk {
 public:
  Walk(std::string_view code, unsigned architecture) : code_(code), architecture_(architecture) {}

  PointerFlow Run() {
    registers_.Receive(kArgumentPairs);
    for (size_t at = 0; at < code_.size() && !flow_.follows; at += protocol::kInstructionBytes) {
      if (!targets_.empty() && targets_.begin()->first == at) Arrive();
      const Instruction instruction(code_, at);
      if (IsControl(instruction.operation())) {
        Control(instruction, at + protocol::kInstructionBytes);
      } else {
        const Origin address = registers_.Apply(instruction, architecture_);
        flow_.follows = address == Origin::kLoaded;
        if (address == Origin::kHanded) flow_.takes = true;
      }
    }
    return flow_;
  }

 private:
  static constexpr unsigned kArgumentPairs = 6;

  // Code that no known jump leads to, such as the cases of a switch, goes on with the registers before it.
  void Arrive() {
    const auto target = targets_.begin();
    if (path_ended_at_ == target->first) registers_ = {};
    registers_.Join(target->second);
    targets_.erase(target);
  }

  void Control(const Instruction& instruction, size_t next) {
    const Operation operation = instruction.operation();
    if (operation == Operation::kBra || operation == Operation::kCallRelative) {
      const int64_t distance = instruction.Distance(architecture_);
      if (distance >= 0 && distance % protocol::kInstructionBytes == 0) targets_[next + distance].Join(registers_);
    } else if (operation == Operation::kCallAbsolute) {
      if (registers_.HandOnLoaded(kArgumentPairs)) flow_.hands_on = true;
      registers_.Receive(1);
    } else if (instruction.IsAbsoluteReturn() && registers_.HandOnLoaded(1)) {
      flow_.hands_on = true;
    }
    if (instruction.EndsPath()) path_ended_at_ = next;
  }

  std::string_view code_;
  unsigned architecture_;
  RegisterOrigins registers_;
  std::map<size_t, RegisterOrigins> targets_;  // those that lie ahead
  size_t path_ended_at_ = 0;
  PointerFlow flow_;
};

}  // namespace

PointerFlow FlowOf(std::string_view code, unsigned architecture) { return Walk(code, architecture).Run(); }

}  // namespace culprit::shim
