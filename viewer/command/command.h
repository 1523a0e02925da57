// A subcommand, described once. The parser, --help, shell completion and the manual page are all made from this.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace culprit {

inline constexpr int kExitGateFailed = 86;
inline constexpr int kExitProblem = 125;

struct Option {
  std::string names;  // "-o,--output"
  std::string value;  // "FILE"; empty for a switch; "[=N]" for a switch that may carry a value
  std::string help;
  // Called once for each use, with an empty string for a bare switch. Throws Problem to refuse the value.
  std::function<void(const std::string&)> take;
  std::vector<std::string> choices;  // for completion; without any, FILE, FOLDER and TRACE complete as paths

  [[nodiscard]] bool NeedsValue() const { return !value.empty() && !value.starts_with('['); }
};

struct Operands {
  std::string name;  // "TRACE"; empty if the command takes none
  std::string help;
  int least = 0;
  int most = 0;            // -1: any number
  bool a_program = false;  // a command line, whose options are its own
  std::vector<std::string> choices;
};

struct Example {
  std::string purpose;
  std::string command;
};

struct Usage {
  std::string name;
  std::string summary;
  Operands operands;
  std::vector<Option> options;
  std::vector<Example> examples;
};

// --debug-log, and the variable that stands in for it.
class DebugLogOption {
 public:
  static constexpr const char* kVariable = "CULPRIT_DEBUG_LOG";

  Option Describe();
  void Start() const;  // throws Problem

 private:
  std::string file_;
};

class Command {
 public:
  virtual ~Command() = default;

  // The options store their values in this object.
  virtual Usage Describe() = 0;

  // Returns the exit status, or throws Problem.
  virtual int Run(const std::vector<std::string>& operands) = 0;

  DebugLogOption& debug_log() { return debug_log_; }

 private:
  DebugLogOption debug_log_;
};

// In the order of --help.
std::vector<std::unique_ptr<Command>> AllCommands();

// For reading only: the options have no actions.
std::vector<Usage> DescribeAll();

std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeReportCommand();
std::unique_ptr<Command> MakeLogCommand();
std::unique_ptr<Command> MakeMemoryCommand();
std::unique_ptr<Command> MakeDiffCommand();
std::unique_ptr<Command> MakeDoctorCommand();
std::unique_ptr<Command> MakeCompletionCommand();
std::unique_ptr<Command> MakeManualCommand();

// Ready-made actions for Option::take.
std::function<void(const std::string&)> Set(bool& flag);
std::function<void(const std::string&)> Store(std::string& text);
std::function<void(const std::string&)> Append(std::vector<std::string>& list);

}  // namespace culprit
