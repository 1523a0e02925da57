#include "viewer/command/command_line.h"

#include <iostream>

#include "collector/report/text.h"
#include "viewer/command/arguments.h"
#include "viewer/command/command.h"
#include "viewer/command/help.h"
#include "viewer/input/spelling.h"
#include "viewer/terminal/diagnostics.h"

namespace culprit {
namespace {

int Dispatch(std::vector<std::string> arguments) {
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  if (arguments.empty() || arguments[0] == "-h" || arguments[0] == "--help" || arguments[0] == "help") {
    WriteOverview(arguments.empty() ? std::cerr : std::cout);
    return arguments.empty() ? kExitProblem : 0;
  }
  if (arguments[0] == "--version") {
    std::cout << "culprit " CULPRIT_VERSION "\n";
    return 0;
  }
  std::vector<std::string> names;
  for (const auto& command : AllCommands()) {
    const Usage usage = command->Describe();
    names.push_back(usage.name);
    if (usage.name != arguments[0]) continue;
    const auto operands = ParseArguments(usage, {arguments.begin() + 1, arguments.end()});
    if (!operands) {
      WriteHelp(usage, std::cout);
      return 0;
    }
    command->debug_log().Start();
    return command->Run(*operands);
  }
  const std::string guess = DidYouMean(arguments[0], names);
  throw Problem(Format("there is no command {}{}", arguments[0],
                       guess.empty() ? Format("; to trace a program: culprit run -- {}", arguments[0]) : guess));
}

}  // namespace

int RunCommandLine(const std::vector<std::string>& arguments) {
  try {
    const int status = Dispatch(arguments);
    if (!std::cout.flush()) throw Problem(Format("cannot write to standard output: {}", SystemError(errno)));
    return status;
  } catch (const std::exception& problem) {
    LogError(problem.what());
    return kExitProblem;
  }
}

}  // namespace culprit
