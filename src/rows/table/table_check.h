// Checks rows against the table's own columns as they are written. Zerobus answers a bad row by
// ending the stream, without saying which row it was, so it is far cheaper to find such rows here.
// It refuses only what Zerobus is known to refuse or would misread. The values are in range
// already, since the layout has the table's types.
#pragma once

#include <unordered_map>
#include <vector>

#include "rows/write/record_writer.h"

namespace forebay::rows {

// True if Zerobus would take some value of such a row as something else, such as days as
// microseconds.
bool WouldMisreadAny(const Slot& row, const std::vector<config::Column>& table);

class TableCheck final : public RecordWriter {
 public:
  // `row` and `writer` must outlive it.
  TableCheck(const Slot& row, const std::vector<config::Column>& table, RecordWriter& writer);

  // False if the table takes whatever the row's own types allow.
  bool needed() const { return !rules_.empty(); }
  // Of the last record. FailedPrecondition means that the table must be changed, whatever the
  // value.
  const Status& verdict() const { return verdict_; }

  void BeginRecord(Buffer& out) override;
  void EndRecord() override;
  std::size_t bytes() const override { return writer_.bytes(); }
  std::size_t Mark() const override { return writer_.Mark(); }
  void Undo(const Slot& slot, std::size_t mark) override;
  void Text(const Slot& slot, std::string_view text) override;
  void Bytes(const Slot& slot, std::string_view bytes) override;
  void Integer(const Slot& slot, std::int64_t number) override;
  void Real(const Slot& slot, double number) override;
  bool RealAsWritten(const Slot& slot, std::string_view digits) override;
  bool Null(const Slot& slot) override;
  void Begin(const Slot& slot) override;
  void End(const Slot& slot) override;
  void BeginEntry(const Slot& map, std::string_view key, std::int64_t key_number) override;
  void EndEntry() override;

 private:
  // How the table is stricter than one slot.
  struct Rule {
    Status misfit;  // for any value at all
    bool not_null = false;
    std::vector<const Slot*> required_fields;
  };

  void AddFieldRules(const Slot& parent, const std::vector<config::Column>& fields, bool rescued);
  void AddRules(const Slot& slot, const config::Column& column);
  // Notes that the slot has a value.
  void OnValue(const Slot& slot);
  void CheckRequiredFields(const Slot& parent);

  const Slot& row_;
  RecordWriter& writer_;
  std::unordered_map<const Slot*, Rule> rules_;
  std::vector<const Slot*> written_;  // required fields of the structs that are being written
  Status verdict_;
};

}  // namespace forebay::rows
