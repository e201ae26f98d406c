// Reads records as samples, by the rules that would make them rows. For one thread.
#pragma once

#include <memory>

#include "rows/reduce/sample_writer.h"
#include "rows/table/row_maker.h"

namespace forebay::rows {

class Sampler {
 public:
  // `shape` must reduce. `table` is used only if the records take their columns from there.
  static Result<std::unique_ptr<Sampler>> Make(const EventFormats& formats,
                                               const config::RowShape& shape,
                                               const std::vector<config::Column>& table);

  // As RowMaker::Open.
  template <typename Event>
  std::span<const relay::Fate> Open(const storage::Origin& origin, Event& event) {
    arrived_us_.reset();
    return maker_->Open(origin, event);
  }
  // A failure is the one that the record's row would have.
  Status Read(std::size_t record, relay::Sample& sample);
  // Of the last record.
  const Drift& drift() const { return maker_->drift(); }
  void FreeScratch() { maker_->FreeScratch(); }

 private:
  SampleWriter* writer_ = nullptr;  // the maker owns it
  std::optional<RowMaker> maker_;
  std::optional<std::int64_t> arrived_us_;
  Buffer unused_;
};

}  // namespace forebay::rows
