#pragma once

#include <string>
#include <vector>

#include "config/row_shape.h"
#include "rows/envelope.h"

namespace forebay::rows {

// Collects real events, and proposes the config keys that would turn them into typed rows.
class MappingSample {
 public:
  // Bodies are decoded as `shape` says. Its format, delimiter and `records` are kept, if it sets
  // any.
  explicit MappingSample(config::RowShape shape) : shape_(std::move(shape)) {}

  void AddBody(std::string_view body);
  void AddEvent(const EventFormats& formats, const std::string& kind, std::string_view event);
  // True once it takes no more.
  bool full() const;

  // Lines of TOML, from the shape's format or else the first of `formats` that can read the sample.
  Result<std::string> Propose(const std::vector<const config::Format*>& formats) const;

 private:
  void Add(Envelope& envelope);

  const config::RowShape shape_;
  std::vector<std::string> texts_;
  std::size_t bytes_ = 0;
  Status first_failure_;
};

}  // namespace forebay::rows
