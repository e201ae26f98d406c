// Decides which part of a sample's documents gives a row each.
#pragma once

#include <functional>
#include <span>

#include "config/json_path.h"
#include "rows/propose/seen_values.h"

namespace forebay::rows {

// What the sample has where these steps lead from its documents.
using Survey = std::function<SeenValues(std::span<const config::PathStep> steps)>;

struct Records {
  config::JsonPath path;
  // Where the records are the items of one of several lists that run in parallel: the other lists.
  std::vector<config::JsonPath> partners;
};

// Nothing if each document is a record. It picks only what every document has some of.
std::optional<Records> FindRecords(const Survey& survey);

// True for values that say when, and not what.
bool HoldsTimes(const SeenValues& seen, std::string_view name);
// The keys of an object's members, as if they were values.
SeenValues KeysOf(const SeenValues& object);

}  // namespace forebay::rows
