#include "config/redacted.h"

#include <algorithm>

#include "base/text.h"
#include "config/document.h"

namespace forebay::config {
namespace {

// It lists what may be shown, so that a new or mistyped key is hidden until someone decides.
constexpr std::string_view kHarmlessKeys =
    " binary_encoding epoch_unit message_type time_format"
    " authentication_type body_compression ca_file charset data_budget date_order decimal_mark"
    " control_folder dead_letter_table groups"
    " drain_order field_delimiter format heartbeat_table keep_delivered listen max_bandwidth"
    " max_batch_bytes max_in_flight_bytes max_request_bytes max_size name on_bad_event"
    " on_bad_value record_type records rescue_column schema sslmode table target type when_full ";

bool IsReference(std::string_view text) {
  return text.starts_with("${") && text.ends_with('}') && IsWord(text.substr(2, text.size() - 3));
}

// A password can be all digits.
bool MayBeSecret(const std::string& path) {
  return std::ranges::any_of(
             std::array{"pass", "secret", "token", "key", "when"},
             [&](const char* word) { return path.find(word) != std::string::npos; }) &&
         !path.ends_with("_seconds");
}

std::string ValueOf(const Node& node, const std::string& path, bool harmless) {
  if (node.kind == Node::Kind::kArray) {
    std::vector<std::string> items;
    items.reserve(node.children.size());
    for (const Node& item : node.children) items.push_back(ValueOf(item, path, harmless));
    return "[" + Join(items, ", ") + "]";
  }
  if (node.kind == Node::Kind::kString)
    return harmless || IsReference(node.text) ? '"' + node.text + '"' : "(removed)";
  return node.kind == Node::Kind::kTable || MayBeSecret(Lower(path)) ? "(removed)" : node.text;
}

void AddLines(const Node& table, const std::string& prefix,
              const std::set<std::string>& also_harmless, std::vector<std::string>& lines) {
  const std::string parent = Lower(table.key);
  const bool maps_columns = parent == "schema" || parent == "fields" || parent == "columns";
  // These are keyed by the user's own words, and hold pieces of events.
  const bool quotes_events = parent == "when" || parent == "drop_when" || parent == "constants";
  for (const Node& node : table.children) {
    const std::string path = prefix + node.key;
    if (node.kind == Node::Kind::kTable) {
      AddLines(node, path + ".", also_harmless, lines);
      continue;
    }
    const bool listed = kHarmlessKeys.find(" " + Lower(node.key) + " ") != std::string_view::npos ||
                        also_harmless.contains(Lower(node.key));
    const bool harmless = (maps_columns && std::ranges::count(path, '.') > 2) ||
                          (listed && !quotes_events) || Lower(path) == "wal.path";
    lines.push_back(Printable(path + " = " + ValueOf(node, path, harmless)));
  }
}

}  // namespace

Result<std::vector<std::string>> RedactedLines(const Texts& texts,
                                               const std::set<std::string>& also_harmless) {
  ASSIGN_OR_RETURN(Node document, ReadDocument(texts.file, texts.config));
  if (texts.push) {
    ASSIGN_OR_RETURN(const Node pushed, ReadDocument(texts.push->name, texts.push->text));
    std::erase_if(document.children, [](const Node& node) { return Lower(node.key) == "sources"; });
    std::ranges::copy(pushed.children, std::back_inserter(document.children));
  }
  std::vector<std::string> lines;
  AddLines(document, "", also_harmless, lines);
  return lines;
}

}  // namespace forebay::config
