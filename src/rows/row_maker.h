// Makes rows of one fixed layout from stored events.
#pragma once

#include <limits>
#include <map>
#include <memory>
#include <string>

#include "config/row_shape.h"
#include "rows/converter.h"
#include "rows/envelope.h"
#include "rows/json_reader.h"
#include "rows/layout.h"
#include "rows/table_check.h"
#include "rows/text_reader.h"

namespace forebay::rows {

class RowMaker {
 public:
  // `formats` must outlive it. If a `table` is given, rows are checked against its columns.
  RowMaker(const EventFormats& formats, config::RowShape shape, Layout layout,
           const std::vector<config::Column>* table = nullptr);
  RowMaker(const RowMaker&) = delete;

  // The protobuf descriptor, or "" for JSON rows.
  std::string Descriptor() const;
  // Appends the row to `out`. After a failure, which quotes nothing, `out` holds a part of one.
  Status Make(const storage::Origin& origin, const storage::Event& event, Buffer& out);
  std::string Label(const storage::Origin& origin, const storage::Event& event);
  // From now on, Make fails for a row whose body column would hold more than this.
  void LimitBody(std::int64_t bytes) { max_body_bytes_ = bytes; }
  // Of the last row made.
  const Drift& drift() const { return converter_.drift(); }
  Status TableVerdict() const { return check_ ? check_->verdict() : Ok(); }

 private:
  Result<Envelope*> EnvelopeOf(const std::string& kind);
  Status WriteBody(std::optional<Body> body);
  Status WriteFact(const Slot& slot, const config::EnvelopeColumn& column, const Scalar& value);

  const EventFormats& formats_;
  const config::RowShape shape_;
  const Layout layout_;
  const std::unique_ptr<RecordWriter> plain_writer_;
  const std::unique_ptr<TableCheck> check_;  // may be null
  RecordWriter* const writer_;               // the check, if there is one
  std::int64_t max_body_bytes_ = std::numeric_limits<std::int64_t>::max();
  Converter converter_;
  JsonReader json_;
  TextReader text_;

  std::map<std::string, std::unique_ptr<Envelope>> envelopes_;
};

}  // namespace forebay::rows
