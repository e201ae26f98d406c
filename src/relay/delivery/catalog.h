#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "config/column_type.h"

namespace forebay::relay {

// What is known of one table's columns. Thread-safe, and never waits for the network.
class Catalog {
 public:
  using Columns = std::shared_ptr<const std::vector<config::Column>>;

  struct View {
    // The same pointer for as long as they stay the same; null until the first look has ended.
    Result<Columns> columns = Columns();
    bool current = false;  // the last look succeeded; otherwise any columns are from earlier
    Instant looked_at = Instant::min();
    std::optional<Instant> looking_since;
  };

  virtual ~Catalog() = default;
  virtual View Latest() const = 0;
  // Looks again, unless a look is under way. Delivery is woken when it has ended.
  virtual void Refresh() = 0;
};

}  // namespace forebay::relay
