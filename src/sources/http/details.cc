#include "sources/http/details.h"

#include <algorithm>

#include "base/text.h"
#include "net/url.h"

namespace forebay::http {
namespace {

constexpr std::string_view kHeader = "header.";
constexpr std::string_view kQuery = "query.";

bool NamesACredential(const std::string& key) {
  const std::string name = ReplaceAll(ReplaceAll(Lower(key), "-", ""), "_", "");
  return std::ranges::any_of(
      std::array{"authorization", "cookie", "token", "secret", "password", "apikey"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

}  // namespace

Result<config::EnvelopeColumn> FindDetail(const std::string& key) {
  const std::string lower = Lower(key);
  if (lower == "path" || lower == "sender") return config::ColumnOfKind(lower);
  if (!lower.starts_with(kHeader) && !lower.starts_with(kQuery)) return Fail(Code::kNotFound, "");
  if (NamesACredential(key)) return Invalid("it may hold a credential, and those are never stored");
  const std::string name = key.substr(key.find('.') + 1);
  config::EnvelopeColumn column = config::ColumnOfKind(name);
  column.key = lower.starts_with(kHeader) ? lower : std::string(kQuery) + name;
  return column;
}

std::set<std::string> ChosenDetails(const config::Source& source) {
  std::set<std::string> keys;
  const auto add = [&keys](const config::EnvelopeColumn& column) {
    if (column.fact == config::Fact::kOfKind && FindDetail(column.key).ok())
      keys.insert(column.key);
  };
  for (const config::Source* to : DestinationsOf(source))
    std::ranges::for_each(to->rows.envelope, add);
  const config::Routing& routing = source.rows.routing;
  for (const config::Routing::Route& route : routing.routes)
    std::ranges::for_each(route.when, add, &config::Comparison::fact);
  std::ranges::for_each(routing.drop_when.value_or(config::Comparisons()), add,
                        &config::Comparison::fact);
  return keys;
}

std::optional<std::string> DetailOf(const net::HttpRequest& request, const std::string& key) {
  if (key == "path") return PathOf(request.url);
  if (key == "sender") return request.sender;
  if (key.starts_with(kHeader)) {
    const auto header = request.headers.find(key.substr(kHeader.size()));
    return header == request.headers.end() ? std::nullopt : std::optional(header->second);
  }
  const std::size_t query = request.url.find('?');
  if (query == std::string::npos) return std::nullopt;
  return net::QueryParameter(std::string_view(request.url).substr(query + 1),
                             key.substr(kQuery.size()));
}

std::string PathOf(std::string_view url) {
  std::string_view path = url.substr(0, url.find('?'));
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return std::string(path);
}

}  // namespace forebay::http
