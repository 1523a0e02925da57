#include "viewer/command/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "collector/report/text.h"
#include "viewer/command/help.h"
#include "viewer/input/spelling.h"
#include "viewer/input/values.h"

namespace culprit {
namespace {

using Words = std::vector<std::string>;

[[noreturn]] void RefuseUnknown(const Usage& usage, const std::string& word) {
  Words known;
  for (const Option& option : usage.options) std::ranges::move(SplitList(option.names), std::back_inserter(known));
  const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
  throw Problem(Format("`culprit {}` has no option {}{}", usage.name, name, DidYouMean(name, known)));
}

[[noreturn]] void RefuseWithoutValue(const Option& option) {
  const std::string name = SplitList(option.names).back();
  throw Problem(option.value.empty() ? name + " takes no value" : Format("{} needs a value: {}", name, option.value));
}

// The operands are what CLI11 leaves over, because as positionals it would take "[a,b]" apart. It leaves unknown
// options and the "--" among them.
Words OperandsAmong(const Usage& usage, Words left_over) {
  auto word = left_over.begin();
  for (; word != left_over.end() && *word != "--"; ++word) {
    if (word->size() > 1 && word->starts_with('-')) RefuseUnknown(usage, *word);
    if (usage.operands.a_program) return left_over;
  }
  if (word != left_over.end()) left_over.erase(word);
  return left_over;
}

void CheckCount(const Usage& usage, const Words& operands) {
  const auto count = static_cast<int>(operands.size());
  if (count < usage.operands.least) throw Problem(Format("{} is missing: {}", usage.operands.name, Synopsis(usage)));
  const int most = usage.operands.most;
  if (most >= 0 && count > most) {
    throw Problem(Format("{} is one argument too many: {}", operands[static_cast<size_t>(most)], Synopsis(usage)));
  }
}

// After `--baseline=$UNSET`, CLI11 takes the next word for the value.
void RefuseEmptyValues(const Usage& usage, const Words& arguments, const Words& left_over) {
  for (const Option& option : usage.options) {
    for (const std::string& name : SplitList(option.names)) {
      const std::string bare = name + '=';
      if (std::ranges::count(arguments, bare) > std::ranges::count(left_over, bare)) RefuseWithoutValue(option);
    }
  }
}

void HandOver(const Option& option, const std::string& value) {
  const bool bare = !option.NeedsValue() && value == "true";  // as CLI11 spells it
  if (value == "--" || (option.value.empty() && !bare)) RefuseWithoutValue(option);
  try {
    option.take(bare ? "" : value);
  } catch (const Problem& problem) {
    throw Problem(Format("{}: {}", SplitList(option.names).back(), problem.what()));
  }
}

}  // namespace

std::optional<Words> ParseArguments(const Usage& usage, const Words& arguments) {
  CLI::App parser;
  parser.allow_extras()->prefix_command(usage.operands.a_program);
  std::vector<const CLI::Option*> parsed;
  parsed.reserve(usage.options.size());
  for (const Option& option : usage.options) {
    CLI::Option* added = option.NeedsValue() ? parser.add_option(option.names) : parser.add_flag(option.names);
    parsed.push_back(added->take_all());
  }
  try {
    parser.parse(Words(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ArgumentMismatch&) {  // the last word lacks its value
    for (const Option& option : usage.options) {
      const std::string name = arguments.back().substr(0, arguments.back().find('='));
      if (std::ranges::count(SplitList(option.names), name) != 0) RefuseWithoutValue(option);
    }
    throw;
  }
  RefuseEmptyValues(usage, arguments, parser.remaining());
  Words operands = OperandsAmong(usage, parser.remaining());
  for (size_t i = 0; i < parsed.size(); ++i) {
    for (const std::string& value : parsed[i]->results()) HandOver(usage.options[i], value);
  }
  CheckCount(usage, operands);
  return operands;
}

}  // namespace culprit
