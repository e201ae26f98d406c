// A table's columns, in the JSON that Unity Catalog describes them in.
#pragma once

#include <string>
#include <vector>

#include "config/column_type.h"

namespace forebay::zerobus {

// In the table's order.
Result<std::vector<config::Column>> ReadColumns(const std::string& definition);
// True if the table's commits go through Unity Catalog, which Zerobus does not support.
bool UsesCatalogCommits(const std::string& definition);
// A definition that ReadColumns takes, with the members `workspace` and `table` besides.
std::string WriteDefinition(const std::string& workspace, const std::string& table,
                            const std::vector<config::Column>& columns);

}  // namespace forebay::zerobus
