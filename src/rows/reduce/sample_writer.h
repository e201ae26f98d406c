// Takes the place of a record's writer, and keeps the columns that reducing needs.
#pragma once

#include <memory>
#include <vector>

#include "config/row_shape.h"
#include "relay/reduce/sample.h"
#include "rows/write/record_writer.h"

namespace forebay::rows {

class SampleWriter final : public RecordWriter {
 public:
  // The first `body_columns` of `row` come from the body. Fails if `row` lacks a column that
  // `reducing` names.
  static Result<std::unique_ptr<SampleWriter>> Make(const config::Reducing& reducing,
                                                    const config::UsualSeries& usual,
                                                    const Slot& row, std::size_t body_columns);

  // Gives the last record, all but its time of arrival.
  void Take(relay::Sample& sample);

  void BeginRecord(Buffer& out) override;
  void EndRecord() override {}
  std::size_t bytes() const override { return bytes_; }
  std::size_t Mark() const override { return 0; }
  void Undo(const Slot& slot, std::size_t mark) override;
  void Text(const Slot& slot, std::string_view text) override;
  void Bytes(const Slot& slot, std::string_view bytes) override { Text(slot, bytes); }
  void Integer(const Slot& slot, std::int64_t number) override;
  void Real(const Slot& slot, double number) override;
  bool RealAsWritten(const Slot& slot, std::string_view digits) override;
  bool Null(const Slot& slot) override;
  void Begin(const Slot& slot) override { Text(slot, "{"); }
  void End(const Slot& slot) override { Text(slot, "}"); }
  void BeginEntry(const Slot& map, std::string_view key, std::int64_t key_number) override;
  void EndEntry() override {}

 private:
  struct Place {
    std::optional<std::size_t> cell;
    bool is_part = false;  // of a struct, an array or a map, whose cell is text that only compares
  };

  std::size_t Keep(const Slot& column);
  void KeepAsPart(const Slot& slot, std::size_t cell);
  bool IsKept(const Slot& slot) const {
    return slot.index < places_.size() && places_[slot.index].cell;
  }
  void Put(const Slot& slot, relay::Cell cell);

  std::vector<Place> places_;  // by the slot's index
  std::vector<relay::Cell> cells_;
  std::vector<std::size_t> key_;
  std::vector<std::size_t> values_;
  std::vector<std::size_t> qualities_;
  std::optional<std::size_t> name_;
  std::optional<std::size_t> type_;
  std::vector<relay::Cell> plain_types_;
  std::optional<std::size_t> time_slot_;
  std::optional<std::int64_t> time_us_;
  std::size_t bytes_ = 0;
};

// As a body could give it, to the microsecond.
std::string TimestampText(std::int64_t unix_us);

}  // namespace forebay::rows
