#include "viewer/command/command.h"

#include <cerrno>

#include "collector/debug_log/debug_log.h"
#include "collector/report/text.h"
#include "shim/protocol/host.h"

namespace culprit {

Option DebugLogOption::Describe() {
  return {"--debug-log", "[=FILE]", "Log what culprit itself does, to standard error or at the end of this file.",
          [this](const std::string& file) { file_ = file.empty() ? "-" : file; }};
}

void DebugLogOption::Start() const {
  const std::string_view variable = protocol::Variable(kVariable);
  if (file_.empty() && (variable.empty() || variable == "0")) return;
  const std::string file = !file_.empty() ? file_ : std::string(variable == "1" ? "-" : variable);
  if (!StartDebugLog(file)) throw Problem(Format("cannot write the debug log {}: {}", file, SystemError(errno)));
  DebugLog("this is culprit " CULPRIT_VERSION);
}

std::vector<std::unique_ptr<Command>> AllCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(MakeRunCommand());
  commands.push_back(MakeReportCommand());
  commands.push_back(MakeLogCommand());
  commands.push_back(MakeMemoryCommand());
  commands.push_back(MakeDiffCommand());
  commands.push_back(MakeDoctorCommand());
  commands.push_back(MakeCompletionCommand());
  commands.push_back(MakeManualCommand());
  return commands;
}

std::vector<Usage> DescribeAll() {
  std::vector<Usage> usages;
  for (const auto& command : AllCommands()) {
    for (Option& option : usages.emplace_back(command->Describe()).options) option.take = nullptr;
  }
  return usages;
}

std::function<void(const std::string&)> Set(bool& flag) {
  return [&flag](const std::string&) { flag = true; };
}

std::function<void(const std::string&)> Store(std::string& text) {
  return [&text](const std::string& value) { text = value; };
}

std::function<void(const std::string&)> Append(std::vector<std::string>& list) {
  return [&list](const std::string& value) { list.push_back(value); };
}

}  // namespace culprit
