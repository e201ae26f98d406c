// What can be told from the command line's grammar: its commands for the manual, and the word that
// a user may have meant. Inline, so that only main.cc has to compile CLI11.
#pragma once

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "cli/manual.h"

namespace forebay::cli {

inline void ListCommands(const CLI::App& app, const std::string& path,
                         std::vector<CommandHelp>& all) {
  CommandHelp help{path, app.get_description(), app.get_footer()};
  for (const CLI::Option* option : app.get_options()) {
    OptionHelp& described =
        help.options.emplace_back(OptionHelp{.description = option->get_description()});
    for (const std::string& name : option->get_snames()) described.flags.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) described.flags.push_back("--" + name);
    const std::string type = option->get_type_name();
    if (option->get_expected_min() > 0) described.value = type.substr(0, type.find(':'));
    if (described.flags.empty()) described.value = option->get_name();
  }
  const auto subcommands = app.get_subcommands({});
  for (const CLI::App* command : subcommands) help.subcommands.push_back(command->get_name());
  all.push_back(std::move(help));
  for (const CLI::App* command : subcommands)
    ListCommands(*command, path + " " + command->get_name(), all);
}

// For the first word of a failed call that is no command or flag. Empty if there is none.
inline std::string DidYouMean(const CLI::App& command, const std::string& path = "forebay") {
  const std::vector<std::string> unknown = command.remaining();
  if (unknown.empty()) {
    const std::vector<CLI::App*> chosen = command.get_subcommands();
    return chosen.empty() ? ""
                          : DidYouMean(*chosen.front(), path + " " + chosen.front()->get_name());
  }
  const std::string word = unknown.front().substr(0, unknown.front().find('='));
  if (word == "reload")
    return "Send the relay SIGHUP to reload it, as `systemctl reload forebay` does.";
  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const CLI::App* inner : command.get_subcommands({})) known.push_back(inner->get_name());
  }
  if (known.empty()) return "";
  return fmt::format("`{}` has no {} {}; did you mean {}? `{} --help` lists them.", path,
                     word.starts_with('-') ? "flag" : "command", Printable(word),
                     Nearest(word, known), path);
}

}  // namespace forebay::cli
