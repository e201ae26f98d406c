#pragma once

#include <string>
#include <vector>

#include "config/config.h"

namespace forebay::rows {

struct Misfit {
  std::string problem;
  std::string fix;
  bool fatal = true;  // otherwise some values may still be taken
};

// Where the rows of `source` would not suit a table with these columns.
std::vector<Misfit> FindMisfits(const config::Source& source,
                                const std::vector<config::Column>& table);

}  // namespace forebay::rows
