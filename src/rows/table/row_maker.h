// Makes one table's rows, of one fixed layout, from stored events.
#pragma once

#include <limits>
#include <map>
#include <memory>
#include <string>

#include "config/row_shape.h"
#include "rows/convert/converter.h"
#include "rows/envelope.h"
#include "rows/route/router.h"
#include "rows/table/layout.h"
#include "rows/table/table_check.h"

namespace forebay::rows {

class RowMaker {
 public:
  // `formats` must outlive it. If a `table` is given, rows are checked against its columns.
  // A `watch` carries what is known of late events over from an earlier maker. A `writer` takes the
  // place of the one for the shape's record type.
  RowMaker(const EventFormats& formats, config::RowShape shape, Layout layout,
           const std::vector<config::Column>* table = nullptr,
           std::shared_ptr<ArrivalWatch> watch = std::make_shared<ArrivalWatch>(),
           std::unique_ptr<RecordWriter> writer = nullptr);
  RowMaker(const RowMaker&) = delete;

  // As in RecordWriter.
  std::string Descriptor() const { return plain_writer_->Descriptor(layout_.row); }
  std::unique_ptr<relay::BatchWriter> NewBatch(WriteRecord write, std::int64_t expected_bytes) {
    return plain_writer_->NewBatch(std::move(write), expected_bytes);
  }

  // Returns the fate of each of the event's records. What cannot be split is one bad record. The
  // arguments must outlive the calls of Make that follow.
  std::span<const relay::Fate> Open(const storage::Origin& origin, RoutedEvent& event);
  // The same, for an event that no other table shares.
  std::span<const relay::Fate> Open(const storage::Origin& origin, const storage::Event& event);
  // Appends the row of a record whose fate is kRow. After a failure, which quotes nothing, `out`
  // holds a part of one.
  Status Make(std::size_t record, Buffer& out);
  // The same, with the members of `fields` in place of the record's own.
  Status MakeFrom(const Value& fields, std::size_t record, Buffer& out);
  // When the open event reached the relay, or before that a service. A row must have been made of
  // it.
  std::int64_t ArrivalMicros();

  std::string Label(const storage::Origin& origin, const storage::Event& event);
  // Between batches: frees what a large record may have left behind.
  void FreeScratch();
  // From now on, Make fails for a row whose body column would hold more than this.
  void LimitBody(std::int64_t bytes) { max_body_bytes_ = bytes; }
  // Of the last row made.
  const Drift& drift() const { return converter_.drift(); }
  Status TableVerdict() const { return check_ ? check_->verdict() : Ok(); }
  // True if the row was refused or lost a value, and a change to the table might prevent that.
  bool TableWasTooStrict() const {
    return began_row_ && (converter_.type_was_too_narrow() || !TableVerdict().ok());
  }

 private:
  Status CheckRecords() const;
  void Survey(LocalTimes& found);
  Status WriteRow(std::size_t record, LocalTimes* local_times, Buffer& out);
  Status WriteInOrder(const Value& line);
  Status WriteByName(std::size_t record, const Value& value);
  Status FindFields(std::size_t record);
  Status WriteFields();
  void RescueSurroundings(std::size_t record);
  Status WriteEnvelope(std::size_t record);
  Status WriteFact(const Slot& slot, const config::EnvelopeColumn& column, const Scalar& value);

  const EventFormats& formats_;
  const config::RowShape shape_;
  const Layout layout_;
  const std::unique_ptr<RecordWriter> plain_writer_;
  const std::unique_ptr<TableCheck> check_;  // may be null
  RecordWriter* const writer_;               // the check, if there is one
  const bool by_position_;
  const bool has_body_column_;
  const bool needs_record_index_;  // for an event that gives several rows
  std::int64_t max_body_bytes_ = std::numeric_limits<std::int64_t>::max();
  Converter converter_;
  const relay::Tables table_;
  std::optional<LocalTimes> local_times_;  // if the shape has a zone
  struct Field {
    FieldLookup lookup;
    const Slot* slot;
    bool kept_as_text = false;  // a column of strings has the same path
  };
  std::vector<Field> fields_;
  std::vector<std::string> records_of_tables_;  // another table's list is not rescued
  Buffer record_text_;

  // These are made when they are first needed.
  std::optional<RoutedEvent> own_event_;
  std::map<std::string, std::unique_ptr<Envelope>> label_readers_;  // by kind; may be null

  // Of the open event.
  const storage::Origin* origin_ = nullptr;
  RoutedEvent* event_ = nullptr;
  RoutedEvent::Share share_;
  std::uint64_t timed_split_ = 0;  // the serial of the splitter whose event `local_times_` has open
  Status event_failure_;           // of all its records
  bool began_row_ = false;         // in the last call of Make
  // Of the last record, as in Converter::SetTaken.
  std::vector<const Value*> taken_;
  std::vector<const Value*> claimed_;
  bool fields_took_from_record_ = false;
};

}  // namespace forebay::rows
