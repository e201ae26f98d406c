// What commands print on standard output.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "storage/status.h"

namespace forebay::cli {

using Json = nlohmann::ordered_json;

// Cancelled once nobody reads the output any more, as behind `head`.
Status Print(std::string_view text);
// One line of ASCII, which cannot drive a terminal.
Status PrintJson(const Json& value);
// In aligned columns, each cell made printable.
Status PrintTable(const std::vector<std::vector<std::string>>& rows);

// "1 event", "2 events"
std::string Counted(std::int64_t count, std::string_view noun);
// Says what is about to happen, and asks at the terminal. With none, fails and advises --yes.
Status Confirm(const std::string& what);

}  // namespace forebay::cli
