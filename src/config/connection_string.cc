#include "config/connection_string.h"

#include "base/text.h"
#include "net/url.h"

namespace forebay::config {

Status CheckPlaintext(const std::string& host, bool tls, bool allow_plaintext) {
  if (tls || allow_plaintext || net::IsLoopback(host)) return Ok();
  return Invalid(
      "this would cross the network without TLS; set allow_plaintext = true if you mean it");
}

Result<std::map<std::string, std::string>> SplitConnectionString(std::string_view text) {
  text = Trim(text);
  // Quotes that were pasted along with it.
  if (text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0]) {
    text = text.substr(1, text.size() - 2);
  }
  std::map<std::string, std::string> pairs;
  int position = 0;
  for (const std::string_view part : Split(text, ';')) {
    ++position;
    if (Trim(part).empty()) continue;
    const std::size_t equals = part.find('=');
    if (equals == std::string_view::npos) {
      return Fail(Code::kInvalidArgument, "part {} is not Name=value", position);
    }
    const std::string value(Trim(part.substr(equals + 1)));
    if (pairs.try_emplace(Lower(Trim(part.substr(0, equals))), value).first->second != value) {
      return Fail(Code::kInvalidArgument, "part {} contradicts an earlier one", position);
    }
  }
  return pairs;
}

}  // namespace forebay::config
