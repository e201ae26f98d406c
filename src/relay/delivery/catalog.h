#pragma once

#include <memory>
#include <vector>

#include "config/column_type.h"

namespace forebay::relay {

// What is known of one table's columns. Thread-safe, and never waits for the network.
class Catalog {
 public:
  using Columns = std::shared_ptr<const std::vector<config::Column>>;

  virtual ~Catalog() = default;
  // The same pointer for as long as they stay the same; null until the first look has ended.
  virtual Result<Columns> Latest() const = 0;
};

}  // namespace forebay::relay
