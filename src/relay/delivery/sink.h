// What the drainer needs: a way to turn events into rows, and a table to send them to.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/buffer.h"
#include "base/clock.h"
#include "relay/delivery/row_batch.h"
#include "storage/log/block.h"
#include "storage/log/lane.h"

namespace forebay::relay {

// Used from one thread. No call waits for the network.
class RowEncoder {
 public:
  virtual ~RowEncoder() = default;

  // Fixes the rows' shape for one stream, and returns its protobuf descriptor, or "" for JSON
  // rows. Returns nothing while the shape is being looked up, and fails if that has failed.
  virtual Result<std::optional<std::string>> Prepare() = 0;
  // True when Prepare would now give another shape.
  virtual bool Outdated() = 0;

  // A failure means that this event cannot be a row. Its message holds none of the event's content.
  virtual Status Encode(const storage::Origin& origin, const storage::Event& event,
                        std::int64_t received_at_us, Buffer& out) = 0;
  // The source's own name for the event's position, if it has one.
  virtual std::string Label(const storage::Origin& origin, const storage::Event& event) = 0;
};

struct StreamState {
  bool opened = false;
  bool writable = false;
  std::int64_t acked_requests = 0;         // the first so many are durable at the sink
  std::optional<Duration> closing_within;  // the sink has asked for a new stream
  // Once set, nothing changes. InvalidArgument or OutOfRange on an opened stream means that some
  // unacknowledged request was refused.
  std::optional<Status> ended;
  Duration pause_at_least{};  // before the next stream
};

// No call waits for the network. Destroying a stream cancels it.
class RowStream {
 public:
  virtual ~RowStream() = default;
  virtual StreamState Poll() = 0;
  // Only after Poll has said `writable`.
  virtual void Send(RowBatch batch) = 0;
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
