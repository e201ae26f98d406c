#include "remote/allowed.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::remote {
namespace {

constexpr std::size_t kMostWords = 1000;
constexpr std::size_t kLongestWord = 1000;

struct Rule {
  std::vector<std::string> name;
  std::vector<std::string> flags;  // besides --json and --yes
  std::string last_argument;       // which the gateway adds
  std::string harm;
};

const std::vector<Rule>& Rules() {
  static const std::vector<Rule> rules = {
      {{"pause"}, {"--intake"}},
      {{"resume"}, {"--intake"}},
      {{"deadletter", "retry"}, {"--all", "--source"}, "--yes"},
      {{"deadletter", "drop"},
       {"--all", "--source"},
       "--yes",
       "This deletes dead letters for good. With --all, it includes any that come until it runs."},
      {{"partition", "reset"},
       {"--all", "--to"},
       "--yes",
       "Going forward loses events, and going back repeats rows."},
      {{"wal", "replay"},
       {"--source", "--partition", "--from", "--to", "--since", "--until", "--in-full", "--table",
        "--cancel"},
       "--yes"},
      {{"wal", "drop"},
       {"--source", "--partition", "--to", "--until", "--stranded"},
       "--yes",
       "This gives up events for good. Without --to or --until, it includes any that are waiting "
       "when it runs."},
      {{"check"}, {"--offline"}},
      {{"browse"}, {}},
      {{"support-bundle"}, {"--offline"}, "-"},
  };
  return rules;
}

Status NotAllowed() {
  std::vector<std::string> names;
  for (const Rule& rule : Rules()) names.push_back(Join(rule.name, " "));
  return Invalid("only these commands can be run from afar: " + Join(names, ", "));
}

}  // namespace

Result<AllowedCommand> Allow(const std::vector<std::string>& words) {
  const auto rule = std::ranges::find_if(Rules(), [&](const Rule& one) {
    return std::ranges::mismatch(one.name, words).in1 == one.name.end();
  });
  if (rule == Rules().end()) return NotAllowed();
  if (words.size() > kMostWords) return Invalid("a command may have 1,000 words at most");
  const std::string name = Join(rule->name, " ");
  AllowedCommand allowed{rule->name, rule->harm};
  for (const std::string& word : std::vector(words.begin() + std::ssize(rule->name), words.end())) {
    if (word.size() > kLongestWord || Printable(word) != word)
      return Invalid("each word of a command is printable text, of 1,000 bytes at most");
    if (word == "--yes" || word == "-y") continue;
    const std::string flag = word.substr(0, word.find('='));
    // To the command line's parser, "++" ends a command, so that another could follow.
    const bool is_flag = word.starts_with('-') || word == "++";
    if (is_flag && flag != "--json" && std::ranges::count(rule->flags, flag) == 0)
      return Fail(Code::kInvalidArgument, "`{}` does not take {} from afar", name, flag);
    if (!is_flag && rule->last_argument == "-")
      return Fail(Code::kInvalidArgument, "from afar, `{}` takes no file, and prints instead",
                  name);
    allowed.arguments.push_back(word);
  }
  if (!rule->last_argument.empty()) allowed.arguments.push_back(rule->last_argument);
  if (name == "pause" && words.end() != std::ranges::find(words, "--intake"))
    allowed.harm = "While intake is paused, polls and messages at QoS 0 are lost.";
  return allowed;
}

}  // namespace forebay::remote
