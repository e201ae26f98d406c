#include "config/secrets.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "config/document.h"

namespace forebay::config {
namespace {

// Anything shorter would also be found in ordinary words.
constexpr std::size_t kShortestKnownSecret = 8;

constexpr std::array kCredentialKeys = {"account_key", "client_secret", "connection_string",
                                        "password",    "sas_token",     "token"};
// In lower case. A value follows each.
constexpr std::array kCredentialMarks = {"sharedaccesskey=", "accountkey=", "?sig=", "&sig="};

bool IsOnlyAReference(std::string_view text) {
  text = Trim(text);
  return text.starts_with("${") && text.find('}') == text.size() - 1;
}

// As in https://user:password@host.
bool HasPasswordInUrl(std::string_view line) {
  for (std::size_t at = 0; (at = line.find("://", at)) != std::string_view::npos;) {
    at += 3;
    const std::string_view authority = line.substr(at, line.find_first_of("/\"' ", at) - at);
    const std::string_view login = authority.substr(0, authority.rfind('@') + 1);
    const std::size_t colon = login.find(':');
    if (colon != std::string_view::npos &&
        !IsOnlyAReference(login.substr(colon + 1, login.size() - colon - 2)))
      return true;
  }
  return false;
}

bool HasCredentialForm(std::string_view line) {
  const std::string lower = Lower(line);
  for (const std::string_view mark : kCredentialMarks) {
    for (std::size_t at = 0; (at = lower.find(mark, at)) != std::string::npos;) {
      at += mark.size();
      if (lower.compare(at, 2, "${") != 0) return true;
    }
  }
  // As in a line of a .env. In TOML, a quote, a bracket or a space would follow.
  for (const std::string_view mark : {"password=", "secret=", "token="}) {
    const std::size_t at = lower.find(mark);
    if (at != std::string::npos && IsWord(lower.substr(at + mark.size(), 1))) return true;
  }
  return lower.find("private key-----") != std::string::npos || HasPasswordInUrl(line);
}

// Keys under these are the user's own words, such as a column that is called `token`.
bool HoldsOwnWords(const std::string& key) {
  return std::ranges::count(std::array{"schema", "fields", "columns", "constants", "when",
                                       "drop_when", "tags", "deadband"},
                            Lower(key)) > 0;
}

bool IsCredential(const Node& node) {
  if (std::ranges::count(kCredentialKeys, Lower(node.key)) == 0 || node.text.empty()) return false;
  // The rest of a connection string is no secret, and HasCredentialForm looks at its key.
  return !IsOnlyAReference(node.text) &&
         (Lower(node.key) != "connection_string" || node.text.find("=${") == std::string::npos);
}

void FindCredentialKeys(const Node& node, const std::string& parent,
                        std::map<int, std::string>& by_line) {
  if (IsCredential(node)) by_line[node.line] = Lower(node.key) + " is a secret";
  // A source, a route or a user may have any name.
  if (HoldsOwnWords(node.key) && parent != "sources" && parent != "routes" && parent != "users")
    return;
  for (const Node& child : node.children) FindCredentialKeys(child, Lower(node.key), by_line);
}

// As in `# password = "old one"`. A # inside a value is tried too, which does no harm.
bool HasCredentialInComment(std::string_view line) {
  constexpr int kMostTries = 8;
  std::map<int, std::string> found;
  std::size_t at = 0;
  for (int tries = 0; tries < kMostTries && at < line.size(); ++tries) {
    at = std::min(line.find_first_not_of("# \t", line.find('#', at)), line.size());
    if (line.find('=', at) != std::string_view::npos)
      FindCredentialKeys(ReadDocument("", line.substr(at)).value_or(Node()), "", found);
  }
  return !found.empty();
}

}  // namespace

Status CheckHasNoSecret(const Push& push, const std::vector<std::string>& known) {
  ASSIGN_OR_RETURN(const Node document, ReadDocument(push.name, push.text));
  std::map<int, std::string> by_line;
  int number = 0;
  for (const std::string_view line : Split(push.text, '\n')) {
    ++number;
    const auto is_in_line = [&](const std::string& secret) {
      return secret.size() >= kShortestKnownSecret && line.find(secret) != std::string_view::npos;
    };
    if (HasCredentialForm(line) || HasCredentialInComment(line) ||
        std::ranges::any_of(known, is_in_line))
      by_line[number] = "this line holds a secret";
  }
  FindCredentialKeys(document, "", by_line);
  std::vector<std::string> lines;
  lines.reserve(by_line.size());
  for (const auto& [line, what] : by_line) {
    lines.push_back(fmt::format(R"({}:{}: {}; write "${{NAME}}", and set NAME on each gateway)",
                                Printable(push.name), line, what));
  }
  return lines.empty() ? Ok() : Invalid(Join(lines, "\n"));
}

}  // namespace forebay::config
