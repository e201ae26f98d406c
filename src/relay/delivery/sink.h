// What delivery needs: a way to turn events into batches of rows, and a table to send them to.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/buffer.h"
#include "base/clock.h"
#include "storage/log/block.h"

namespace forebay::relay {

// What becomes of one record of an event, as one table sees it.
enum class Fate : std::uint8_t {
  kRow,        // the table gets it, unless it is bad
  kFiltered,   // no table gets it, and this one counts it
  kElsewhere,  // it is another table's business
};

// Some of one source's tables, with a bit for each.
using Tables = std::uint32_t;
constexpr Tables kOwnTable = 1;
constexpr Tables TableOfRoute(std::size_t index) { return Tables{2} << index; }

// An event that has been split into records and routed, once for all of its source's tables. Only
// their encoders know what is inside it.
class SplitEvent {
 public:
  static constexpr std::size_t kAnyRoom = ~std::size_t{0};
  virtual ~SplitEvent() = default;

  // Takes another event, whose bytes must outlive its use. Returns false, before it has taken the
  // memory, if that might come to more than `room`. It then holds no event.
  virtual bool Open(const storage::Origin& origin, const storage::Event& event,
                    std::size_t room) = 0;
  // Those that it concerns. For any other table, the fate of every record is kElsewhere.
  virtual Tables tables() const = 0;
  // About how much memory it holds; or, after Open has returned false, might need.
  virtual std::size_t bytes() const = 0;
};

// Why a record gave no row.
enum class Blame {
  kRecord,  // it becomes a dead letter
  kMoment,  // try again shortly
  kSetUp,   // such as a table that does not suit the config; the lane is held
};

// Only a failure that is known to be the record's gives it up.
inline Blame BlameFor(const Status& failure) {
  const Code code = failure.code();
  if (code == Code::kInvalidArgument || code == Code::kOutOfRange || code == Code::kDataLoss)
    return Blame::kRecord;
  return code == Code::kUnavailable ? Blame::kMoment : Blame::kSetUp;
}

// Builds one request. How its rows are laid out is known only to the writer and the sink.
class BatchWriter {
 public:
  virtual ~BatchWriter() = default;

  // Adds the row of a record of the encoder's open event. A failure adds nothing, and its message
  // holds none of the event's content. BlameFor says what follows from it.
  virtual Status Add(std::int64_t record) = 0;
  // Takes back the last Add, when that has made the batch too large.
  virtual void RemoveLast() = 0;

  virtual std::int64_t rows() const = 0;
  // Before any compression.
  virtual std::int64_t bytes() const = 0;
  // What RowStream::Send takes, as it goes over the link. Nothing may be called afterwards.
  virtual Buffer Finish() = 0;
};

struct Sample;
struct WindowRow;

// Used from one thread. No call waits for the network.
class RowEncoder {
 public:
  virtual ~RowEncoder() = default;

  // Fixes the rows' shape for one stream, and returns what Sink::Open takes. Returns nothing while
  // the shape is being looked up, and fails if that has failed.
  virtual Result<std::optional<std::string>> Prepare() = 0;
  // True when Prepare would now give another shape.
  virtual bool Outdated() = 0;
  // The sink has refused a row or the shape, perhaps because the table has changed.
  virtual void OnRefused() {}

  // Only one may be in use at a time, and none across a Prepare.
  virtual std::unique_ptr<BatchWriter> NewBatch(std::int64_t expected_bytes) = 0;
  // The bit of its table.
  virtual Tables table() const = 0;
  // Makes `event` the open one for the batch in use, and gives the fate of each record. The
  // arguments must outlive the calls of Add. No other encoder may use the event meanwhile.
  virtual std::span<const Fate> Open(const storage::Origin& origin, SplitEvent& event) = 0;
  // The next two are only for a source or a route that reduces.
  // Reads a record of the open event. It fails only if the record is bad.
  virtual Status Read(std::int64_t /*record*/, Sample& /*sample*/) {
    return Fail(Code::kUnimplemented, "these rows cannot be reduced");
  }
  // The next Add writes `window`, which must last until then, with its record's identity.
  // `numbering` tells this log's sequence numbers from those of an earlier one.
  virtual void SetWindow(const WindowRow& /*window*/, std::int32_t /*numbering*/) {}
  // No more rows will be added to the batch in use.
  virtual void EndBatch() {}
  // The source's own name for the event's position, if it has one.
  virtual std::string Label(const storage::Origin& origin, const storage::Event& event) = 0;
};

struct StreamState {
  bool opened = false;
  bool writable = false;
  std::int64_t acked_requests = 0;         // the first so many are durable at the sink
  std::int64_t acked_rows_of_next = 0;     // and so many rows of the request after them
  std::optional<Duration> closing_within;  // the sink has asked for a new stream
  // Once set, nothing changes. InvalidArgument or OutOfRange on an opened stream means that some
  // unacknowledged request was refused, and Internal that one may have been.
  std::optional<Status> ended;
  Duration pause_at_least{};  // before the next stream
};

// No call waits for the network. Destroying a stream cancels it.
class RowStream {
 public:
  virtual ~RowStream() = default;
  virtual StreamState Poll() = 0;
  // Only after Poll has said `writable`.
  virtual void Send(Buffer batch, std::int64_t rows) = 0;
  // No more will be sent; acks may still come.
  virtual void Finish() = 0;
};

class Sink {
 public:
  virtual ~Sink() = default;
  // Begins to open a stream. The sink wakes the drainer whenever the stream's state changes.
  virtual std::unique_ptr<RowStream> Open(std::string descriptor) = 0;
};

}  // namespace forebay::relay
