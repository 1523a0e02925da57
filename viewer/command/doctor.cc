// culprit doctor
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>

#include "collector/report/text.h"
#include "viewer/command/command.h"
#include "viewer/doctor/check.h"
#include "viewer/doctor/workload.h"
#include "viewer/terminal/page.h"

namespace culprit {
namespace {

using doctor::Check;
using doctor::Grade;

void Write(const std::vector<Check>& checks) {
  constexpr std::array kWords = {"ok", "untested", "warning", "problem"};
  constexpr std::array kTones = {Tone::kGood, Tone::kFaint, Tone::kWarning, Tone::kError};
  Page page(std::cout, ScreenOf(STDOUT_FILENO));
  for (const Check& check : checks) {
    const auto grade = static_cast<size_t>(check.grade);
    const std::string label = Format("{:<9}{:<15}", kWords[grade], check.name);
    page.Labelled(kTones[grade], label, check.fact);
    if (!check.cure.empty()) page.Labelled(Tone::kAccent, Format("{:>{}}", "next: ", label.size()), check.cure);
  }
}

class DoctorCommand final : public Command {
 public:
  Usage Describe() override {
    return {"doctor",
            "Check what works on this machine, with a tiny traced program, and say how to mend the rest.",
            {},
            {{"--strict", "", "Exit with status 86 if there is a problem.", Set(strict_)},
             {"--cupti", "FILE", "The CUPTI library to try.", Store(cupti_)},
             {"--workload", "", "Be the self-test's program, under `culprit run`.", Set(workload_)},
             debug_log().Describe()},
            {{"Stop a CI job early on a machine that cannot trace", "culprit doctor --strict"}}};
  }

  int Run(const std::vector<std::string>& /*operands*/) override {
    if (workload_) return doctor::WorkloadMain();
    std::vector<Check> checks = doctor::CheckMachine();
    std::ranges::move(doctor::CheckCuda(cupti_), std::back_inserter(checks));
    Write(checks);
    const bool sound = std::ranges::find(checks, Grade::kProblem, &Check::grade) == checks.end();
    return strict_ && !sound ? kExitGateFailed : 0;
  }

 private:
  bool strict_ = false;
  bool workload_ = false;
  std::string cupti_;
};

}  // namespace

std::unique_ptr<Command> MakeDoctorCommand() { return std::make_unique<DoctorCommand>(); }

}  // namespace culprit
