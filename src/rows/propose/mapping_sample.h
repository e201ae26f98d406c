#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "rows/propose/trial.h"

namespace forebay::rows {

// Collects real events, and proposes the config keys that would turn them into typed rows.
class MappingSample {
 public:
  // `formats` and `kind` must outlive it. Bodies are decoded as `shape` says, and what it says
  // about their format, records and values is kept as far as it suits them.
  MappingSample(const EventFormats& formats, const config::SourceKind& kind, config::RowShape shape)
      : formats_(formats), kind_(kind), was_typed_(shape.typed()), shape_(std::move(shape)) {}

  // Takes a file of one event or many, as UTF-8 unless the shape says otherwise.
  void AddFile(std::string_view file);
  void AddEvent(const std::string& kind, std::string_view event);
  // True once it takes no more.
  bool full() const;
  bool empty() const { return events_.empty() && first_failure_.ok(); }

  // Lines of TOML. They have been tried on the sample, and begin with comments that say how that
  // went. It fails rather than propose keys under which an event is refused or gives no row.
  Result<std::string> Propose() const;

 private:
  // Nothing if the body is empty.
  Result<std::optional<formats::Sampled>> Decode(Envelope& envelope) const;
  // By the key in `columns`, the name of each column around the body.
  std::vector<std::pair<std::string, std::string>> OriginColumns() const;
  config::RowShape Inherited(const config::Splitting& splitting) const;

  const EventFormats& formats_;
  const config::SourceKind& kind_;
  const bool was_typed_;
  config::RowShape shape_;  // with the format of a file, once one is added
  std::vector<StoredEvent> events_;
  std::vector<formats::Sampled> bodies_;  // of those
  std::set<std::string> seen_origin_keys_;
  std::size_t bytes_ = 0;
  Status first_failure_;
};

}  // namespace forebay::rows
