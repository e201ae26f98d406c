#include <algorithm>

#include "base/host_name.h"
#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

// Each group is one more request whenever the gateway looks for news.
constexpr std::size_t kMaxGroups = 8;
constexpr std::size_t kMaxControlKeys = 16;

Result<std::string> ParseControlKey(std::string_view text) {
  const std::optional<std::string> bytes = Lower(text).starts_with(kControlKeyPrefix)
                                               ? FromBase64(text.substr(kControlKeyPrefix.size()))
                                               : std::nullopt;
  if (bytes && bytes->size() == 32) return *bytes;
  return Invalid("expected a public key as `forebay fleet keygen` prints it, from ed25519: on");
}

// Unity Catalog keeps its three names in lower case. The folders below them keep their case.
Result<std::string> ParseControlFolder(std::string_view text) {
  if (text.starts_with("dbfs:")) text.remove_prefix(5);
  std::vector<std::string> parts;
  for (const std::string_view part : Split(text, '/')) {
    if (!part.empty()) parts.push_back(parts.size() < 4 ? Lower(part) : std::string(part));
  }
  const auto is_plain = [](const std::string& part) { return IsWord(part, "_-"); };
  if (parts.size() < 4 || parts.front() != "volumes" || !std::ranges::all_of(parts, is_plain))
    return Invalid(
        "expected /Volumes/CATALOG/SCHEMA/VOLUME or a folder in it, in letters, digits, hyphens "
        "and underscores");
  parts.front() = "/Volumes";
  return Join(parts, "/");
}

// One text, or a list of them.
std::vector<std::string> ReadParsedList(Section& section, const std::string& key, std::size_t most,
                                        Result<std::string> (*parse)(std::string_view)) {
  std::vector<std::string> items;
  const Node* node = section.Find(key);
  if (node == nullptr) return items;
  for (const Node& item : node->kind == Node::Kind::kArray ? node->children : std::vector{*node}) {
    const std::optional<std::string> text = section.Text(item);
    if (!text) continue;
    const Result<std::string> parsed = parse(*text);
    if (!parsed.ok()) section.Mistake(item, Message(parsed.status()));
    if (parsed.ok() && std::ranges::count(items, *parsed) == 0) items.push_back(*parsed);
    if (items.size() <= most) continue;
    section.Mistake(key, fmt::format("may have {} at most", most));
    break;
  }
  return items;
}

void ReadControl(Section& section, bool for_operator, Gateway& gateway) {
  gateway.groups = ReadParsedList(section, "groups", kMaxGroups, &ParseGroupName);
  gateway.control_keys = ReadParsedList(section, "control_keys", kMaxControlKeys, &ParseControlKey);
  section.ReadSeconds("control_poll_seconds", {1, 86'400}, gateway.control_poll_interval);
  if (!section.Has("control_folder")) {
    for (const char* key : {"control_keys", "control_poll_seconds"}) {
      if (section.Has(key)) section.Mistake(key, "needs a control_folder");
    }
    return;
  }
  if (const auto text = section.Require("control_folder")) {
    const Result<std::string> folder = ParseControlFolder(*text);
    if (!folder.ok()) section.Mistake("control_folder", Message(folder.status()));
    gateway.control_folder = folder.value_or(*text);
  }
  if (!section.Has("heartbeat_table"))
    section.Mistake("control_folder", "needs a heartbeat_table, where the gateway reports back");
  const Node* keys = section.Find("control_keys");
  if (!for_operator &&
      (keys == nullptr || (keys->kind == Node::Kind::kArray && keys->children.empty())))
    section.Mistake("control_keys", "missing; `forebay fleet keygen KEY_FILE` makes a key");
}

}  // namespace

Result<std::string> ParseGroupName(std::string_view text) {
  if (IsWord(Trim(text), "_-") && text.size() <= 64) return Lower(Trim(text));
  return Invalid("a group's name is 1 to 64 letters, digits, hyphens and underscores");
}

Gateway ReadGateway(Section& root, const Targets* targets, bool for_operator) {
  Gateway gateway;
  if (std::optional<Section> section = root.Table("gateway")) {
    section->Read("name", gateway.name);
    if (gateway.name.size() > 128) section->Mistake("name", "may have 128 bytes at most");
    const bool beats = section->Has("heartbeat_table");
    if (beats) gateway.heartbeat_table = ReadTable(*section, "heartbeat_table");
    const bool sends_letters = section->Has("dead_letter_table");
    if (sends_letters) gateway.dead_letter_table = ReadTable(*section, "dead_letter_table");
    if (beats && !gateway.dead_letter_table.empty() &&
        (gateway.dead_letter_table == gateway.heartbeat_table ||
         gateway.dead_letter_table == gateway.results_table()))
      section->Mistake("dead_letter_table", "the heartbeats use that table; name another");
    if ((beats || sends_letters) && targets != nullptr)
      gateway.target = ChooseTarget(*section, *targets);
    section->ReadSeconds("heartbeat_seconds", {1, 86'400}, gateway.heartbeat_interval);
    for (const char* key : {"heartbeat_seconds", "groups"}) {
      if (section->Has(key) && !beats) section->Mistake(key, "needs a heartbeat_table");
    }
    if (section->Has("target") && !beats && !sends_letters)
      section->Mistake("target", "needs a heartbeat_table or a dead_letter_table");
    ReadControl(*section, for_operator, gateway);
    section->RefuseOtherKeys();
  }
  if (gateway.name.empty()) gateway.name = Printable(HostName());
  return gateway;
}

}  // namespace forebay::config
