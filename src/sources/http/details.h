// What a row can say of its request: "path", "sender", "header.NAME" and "query.NAME". Only those
// that the config names are stored, since the others may hold credentials.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "config/config.h"
#include "net/http.h"

namespace forebay::http {

// As config::SourceKind describes it.
Result<config::EnvelopeColumn> FindDetail(const std::string& key);
// The keys that the columns and conditions of the source and its routes name.
std::set<std::string> ChosenDetails(const config::Source& source);
std::optional<std::string> DetailOf(const net::HttpRequest& request, const std::string& key);

// Without its query or a trailing slash.
std::string PathOf(std::string_view url);

}  // namespace forebay::http
