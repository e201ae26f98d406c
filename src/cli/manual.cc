#include "cli/manual.h"

#include <fmt/format.h>

#include "base/text.h"

namespace forebay::cli {
namespace {

std::string Roff(std::string_view text) {
  return "\\&" + ReplaceAll(ReplaceAll(ReplaceAll(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq");
}

std::vector<std::string> Words(const CommandHelp& command) {
  std::vector<std::string> words = command.subcommands;
  for (const OptionHelp& option : command.options) {
    if (!option.flags.empty()) words.push_back(option.flags.back());
  }
  return words;
}

std::string BashCompletion(const std::vector<CommandHelp>& commands) {
  std::string cases;
  for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
    cases +=
        fmt::format("    \"{} \"*) words=\"{}\" ;;\n", command->path, Join(Words(*command), " "));
  }
  return R"sh(_forebay() {
  local words typed=${COMP_WORDS[COMP_CWORD]}
  case "forebay ${COMP_WORDS[*]:1:$((COMP_CWORD - 1))} " in
)sh" + cases +
         R"sh(  esac
  # After a command, what is not a flag is a file's name or a source's.
  [[ $words == -* && $typed != -* ]] && words=
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}
complete -o default -F _forebay forebay
)sh";
}

}  // namespace

std::string ManPage(const std::vector<CommandHelp>& commands, const std::string& version) {
  std::string page = fmt::format(
      ".TH FOREBAY 1 \"\" \"forebay {}\" \"User Commands\"\n.SH NAME\n"
      "forebay \\- relay events into Databricks through a durable local log\n.SH SYNOPSIS\n"
      ".B forebay\n.I command\n.RI [ options ]\n.SH COMMANDS\n",
      version);
  for (const CommandHelp& command : commands) {
    if (!command.subcommands.empty()) continue;
    page += fmt::format(".SS {}\n{}.\n", command.path, Roff(command.description));
    for (const OptionHelp& option : command.options) {
      const std::string usage(Trim(Join(option.flags, ", ") + " " + option.value));
      if (usage != "-h, --help")
        page += fmt::format(".TP\n.B {}\n{}\n", Roff(usage), Roff(option.description));
    }
    page += ".PP\n.nf\n";
    for (const std::string_view line : Split(command.examples, '\n')) page += Roff(line) + "\n";
    page += ".fi\n";
  }
  return page +
         ".SH EXIT STATUS\n0 for success or health, 1 for a failure or when a person is needed, 2 "
         "for a wrong call or config.\n.SH FILES\n.TP\n.IR forebay.toml \", \" "
         "/etc/forebay/forebay.toml\nThe config, with its secrets in a\n.I .env\nbeside it.\n"
         ".TP\n.I /usr/share/doc/forebay\nThe manual.\n";
}

std::string Completion(const std::vector<CommandHelp>& commands, const std::string& shell) {
  constexpr const char* kBashInZsh =
      "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }\n"
      "autoload -U +X bashcompinit && bashcompinit\n";
  return (shell == "zsh" ? kBashInZsh : "") + BashCompletion(commands);
}

}  // namespace forebay::cli
