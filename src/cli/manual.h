// The man page and shell completion, made from the command line's own grammar.
#pragma once

#include <string>
#include <vector>

namespace forebay::cli {

struct OptionHelp {
  std::vector<std::string> flags;  // with their dashes; none for a positional argument
  std::string value;               // what it takes, if anything
  std::string description;
};

struct CommandHelp {
  std::string path;  // "forebay wal cat"
  std::string description;
  std::string examples;
  std::vector<OptionHelp> options;
  std::vector<std::string> subcommands;
};

// In each, the program itself comes first.
std::string ManPage(const std::vector<CommandHelp>& commands, const std::string& version);
// `shell` is bash or zsh.
std::string Completion(const std::vector<CommandHelp>& commands, const std::string& shell);

}  // namespace forebay::cli
