// Makes rows of one fixed layout from stored events.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "config/row_shape.h"
#include "rows/converter.h"
#include "rows/envelope.h"
#include "rows/json_reader.h"
#include "rows/layout.h"
#include "rows/text_reader.h"

namespace forebay::rows {

class RowMaker {
 public:
  RowMaker(config::RowShape shape, Layout layout);
  RowMaker(const RowMaker&) = delete;

  // The protobuf descriptor, or "" for JSON rows.
  std::string Descriptor() const;
  // Appends the row to `out`. After a failure, which quotes nothing, `out` holds a part of one.
  Status Make(const storage::Origin& origin, const storage::Event& event,
              std::int64_t received_at_us, Buffer& out);
  // Of the last row made.
  const Drift& drift() const { return converter_.drift(); }

 private:
  Status WriteBody(std::optional<Body> body);
  Status WriteFact(const Slot& slot, const config::EnvelopeColumn& column, const Scalar& value);

  const config::RowShape shape_;
  const Layout layout_;
  const std::unique_ptr<RecordWriter> writer_;
  Converter converter_;
  JsonReader json_;
  TextReader text_;
  // By kind: a source's type may have changed since its backlog was stored.
  std::map<std::string, std::unique_ptr<Envelope>> envelopes_;
};

}  // namespace forebay::rows
