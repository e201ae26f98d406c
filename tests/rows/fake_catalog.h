#pragma once

#include "relay/delivery/catalog.h"

namespace forebay::testing {

class FakeCatalog final : public relay::Catalog {
 public:
  explicit FakeCatalog(const Clock& clock) : clock_(clock) {}
  // Columns that are current have always just been read.
  View Latest() const override { return {columns_, current_, clock_.Now(), looking_since_}; }
  void Refresh() override { looking_since_ = looking_since_.value_or(clock_.Now()); }

  void EndLook(std::vector<config::Column> columns, bool current) {
    columns_ = std::make_shared<const std::vector<config::Column>>(std::move(columns));
    current_ = current;
    looking_since_.reset();
  }

 private:
  const Clock& clock_;
  Result<Columns> columns_ = Fail(Code::kUnavailable, "the link is down");
  bool current_ = false;
  std::optional<Instant> looking_since_;
};

}  // namespace forebay::testing
