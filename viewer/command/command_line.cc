#include "viewer/command/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "collector/report/wording.h"
#include "viewer/command/command.h"
#include "viewer/command/help.h"
#include "viewer/input/spelling.h"
#include "viewer/input/values.h"
#include "viewer/terminal/diagnostics.h"

namespace culprit {
namespace {

const Option& FindOption(const Usage& usage, const std::string& name) {
  std::vector<std::string> known;
  for (const Option& option : usage.options) {
    for (const std::string& candidate : SplitList(option.names)) {
      if (candidate == name) return option;
      known.push_back(candidate);
    }
  }
  throw Problem(Format("`culprit {}` has no option {}{}", usage.name, name, DidYouMean(name, known)));
}

struct Words {
  std::vector<std::string> options;
  std::vector<std::string> operands;
  bool help = false;
};

// CLI11 gives "[a,b]", "++" and a second "--" a meaning, so it never sees the operands: they pass through untouched.
Words Separate(const Usage& usage, const std::vector<std::string>& arguments) {
  Words words;
  auto word = arguments.begin() + 1;
  for (; word != arguments.end() && *word != "--"; ++word) {
    if (word->size() < 2 || !word->starts_with('-')) {
      if (usage.operands.a_program) break;
      words.operands.push_back(*word);
    } else if (*word == "-h" || *word == "--help") {
      words.help = true;
    } else {
      const std::string name = word->substr(0, word->starts_with("--") ? word->find('=') : 2);
      const Option& option = FindOption(usage, name);
      if (option.value.empty() && name != *word) throw Problem(Format("{} takes no value", name));
      const bool value_follows = option.NeedsValue() && name == *word;
      if (*word == name + '=' || (value_follows && (word + 1 == arguments.end() || word[1] == "--"))) {
        throw Problem(Format("{} needs a value: {}", name, option.value));
      }
      words.options.push_back(*word);
      if (value_follows) words.options.push_back(*++word);
    }
  }
  if (word != arguments.end() && *word == "--") ++word;
  words.operands.insert(words.operands.end(), word, arguments.end());
  return words;
}

void ParseOptions(const Usage& usage, std::vector<std::string> words) {
  CLI::App parser;
  for (const Option& option : usage.options) {
    CLI::Option* added = option.NeedsValue() ? parser.add_option(option.names) : parser.add_flag(option.names);
    added->take_all()->each([&option](const std::string& value) {
      try {
        option.take(!option.NeedsValue() && value == "true" ? "" : value);
      } catch (const Problem& problem) {
        throw Problem(Format("{}: {}", SplitList(option.names).back(), problem.what()));
      }
    });
  }
  std::ranges::reverse(words);
  parser.parse(words);
}

void CheckOperands(const Usage& usage, const std::vector<std::string>& given) {
  const auto count = static_cast<int>(given.size());
  if (count < usage.operands.least) throw Problem(Format("{} is missing: {}", usage.operands.name, Synopsis(usage)));
  const int most = usage.operands.most;
  if (most >= 0 && count > most) {
    throw Problem(Format("{} is one argument too many: {}", given[static_cast<size_t>(most)], Synopsis(usage)));
  }
}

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
    const Words words = Separate(usage, arguments);
    if (words.help) {
      WriteHelp(usage, std::cout);
      return 0;
    }
    ParseOptions(usage, words.options);
    CheckOperands(usage, words.operands);
    return command->Run(words.operands);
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
