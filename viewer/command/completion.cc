// culprit completion: scripts for bash, zsh and fish, made from the commands' own descriptions.
#include <array>
#include <iostream>

#include "collector/report/text.h"
#include "viewer/command/command.h"
#include "viewer/input/spelling.h"
#include "viewer/input/values.h"
#include "viewer/wording/phrases.h"

namespace culprit {
namespace {

constexpr std::array<std::string_view, 3> kShells = {"bash", "zsh", "fish"};

bool IsPath(const Option& option) {
  return option.value == "FILE" || option.value == "FOLDER" || option.value == "TRACE";
}

std::string Quoted(const std::string& text) { return CommandLine({text}); }

// A menu has room for a sentence.
std::string Brief(const std::string& help) { return help.substr(0, std::min(help.find(". "), help.size() - 1)); }

// Where COMPREPLY stays empty, `-o default` completes file names.
constexpr std::string_view kBash = R"(_culprit() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} words= done= i
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${{COMP_WORDS[i]}} == -- ]] || continue
    if [[ ${{COMP_WORDS[1]}} != run ]]; then
      return
    elif declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
    elif ((i + 1 == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$current")
    fi
    return
  done
  # bash splits words at = and :
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  fi
  if ((COMP_CWORD == 1)); then
    words={}
  else
    case "${{COMP_WORDS[1]}} $previous" in
{}    esac
  fi
  [[ $current == *,* ]] && done=${{current%,*}},
  mapfile -t COMPREPLY < <(compgen -P "$done" -W "$words" -- "${{current##*,}}")
}}
complete -o default -F _culprit culprit
)";

void WriteBash(const std::vector<Usage>& usages) {
  std::vector<std::string> commands = {"--help", "--version"};
  std::string cases;
  for (const Usage& usage : usages) {
    commands.push_back(usage.name);
    std::vector<std::string> names = {"--help"};
    for (const Option& option : usage.options) {
      for (const std::string& name : SplitList(option.names)) {
        names.push_back(name);
        if (!option.NeedsValue()) continue;
        cases += Format("      '{} {}') words={} ;;\n", usage.name, name, Quoted(Join(option.choices, " ")));
      }
    }
    cases += Format("      '{} '*) [[ $current == -* ]] && words={} || words={} ;;\n", usage.name,
                    Quoted(Join(names, " ")), Quoted(Join(usage.operands.choices, " ")));
  }
  std::cout << Format(kBash, Quoted(Join(commands, " ")), cases);
}

std::string ZshOption(const Option& option, const std::string& name) {
  std::string help;
  for (const char c : Brief(option.help)) help.append(c == '[' || c == ']' || c == ':' ? "\\" : "").append(1, c);
  if (!option.NeedsValue()) return Quoted(Format("*{}[{}]", name, help));
  std::string choices;
  for (const char c : Join(option.choices, " ")) choices.append(c == ':' ? "\\" : "").append(1, c);
  const std::string action = !choices.empty() ? "_sequence compadd - " + choices : IsPath(option) ? "_files" : " ";
  return Quoted(Format("*{}{}[{}]:value:{}", name, name.starts_with("--") ? "=" : "+", help, action));
}

void WriteZsh(const std::vector<Usage>& usages) {
  std::cout << "#compdef culprit\n_culprit() {\n  local -a commands=(\n";
  for (const Usage& usage : usages) std::cout << "    " << Quoted(usage.name + ':' + Brief(usage.summary)) << '\n';
  std::cout << "  )\n  if (( CURRENT == 2 )); then\n    _describe command commands\n    return\n  fi\n"
               "  shift words\n  (( CURRENT-- ))\n  case $words[1] in\n";
  for (const Usage& usage : usages) {
    std::cout << "    " << usage.name << ") _arguments -S \\\n";
    for (const Option& option : usage.options) {
      for (const std::string& name : SplitList(option.names))
        std::cout << "      " << ZshOption(option, name) << " \\\n";
    }
    const Operands& operands = usage.operands;
    std::cout << "      "
              << Quoted(operands.a_program         ? "*:::program:_normal"
                        : operands.choices.empty() ? "*:path:_files"
                                                   : Format("*:value:({})", Join(operands.choices, " ")))
              << " ;;\n";
  }
  std::cout
      << "  esac\n}\nif [[ $funcstack[1] == _culprit ]]; then _culprit \"$@\"; else compdef _culprit culprit; fi\n";
}

void WriteFish(const std::vector<Usage>& usages) {
  for (const Usage& usage : usages) {
    std::cout << Format("complete -c culprit -n __fish_use_subcommand -f -a {} -d {}\n", usage.name,
                        Quoted(Brief(usage.summary)));
    const std::string start = Format("complete -c culprit -n '__fish_seen_subcommand_from {}'", usage.name);
    if (!usage.operands.choices.empty())
      std::cout << start << " -f -a " << Quoted(Join(usage.operands.choices, " ")) << '\n';
    for (const Option& option : usage.options) {
      std::cout << start;
      for (const std::string& name : SplitList(option.names)) {
        std::cout << (name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1));
      }
      if (option.NeedsValue()) std::cout << (IsPath(option) ? " -r" : " -x");
      if (!option.choices.empty()) std::cout << " -a " << Quoted(Join(option.choices, " "));
      std::cout << " -d " << Quoted(Brief(option.help)) << '\n';
    }
  }
}

class CompletionCommand final : public Command {
 public:
  Usage Describe() override {
    return {"completion",
            "Print a shell's completion script.",
            {"SHELL", "bash, zsh or fish.", 1, 1, false, {kShells.begin(), kShells.end()}},
            {},
            {{"Complete commands and options in this shell", "source <(culprit completion bash)"}}};
  }

  int Run(const std::vector<std::string>& operands) override {
    constexpr std::array kWriters = {WriteBash, WriteZsh, WriteFish};
    kWriters[LookUp(operands.front(), kShells, "shell")](DescribeAll());
    return 0;
  }
};

}  // namespace

std::unique_ptr<Command> MakeCompletionCommand() { return std::make_unique<CompletionCommand>(); }

}  // namespace culprit
