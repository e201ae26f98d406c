// The messages of one stream, in either of Zerobus' two protocols. For one thread at a time.
#pragma once

#include <memory>
#include <string>

#include "config/row_shape.h"
#include "relay/delivery/sink.h"

namespace forebay::zerobus {

class Protocol {
 public:
  virtual ~Protocol() = default;

  virtual std::string method() const = 0;
  virtual std::string FirstRequest(const std::string& table,
                                   const std::string& descriptor) const = 0;
  // What goes before the next batch's own bytes, to make a request of them.
  virtual Buffer NextRequestHead(std::size_t batch_bytes, std::int64_t rows) = 0;
  // Fails if the response is malformed, or acknowledges what was not sent.
  virtual Status TakeResponse(std::string_view response, relay::StreamState& state) = 0;
};

// EphemeralStream, for JSON and protobuf records.
std::unique_ptr<Protocol> MakeRecordProtocol(config::RecordType type);
// Arrow Flight's DoPut.
std::unique_ptr<Protocol> MakeFlightProtocol();

}  // namespace forebay::zerobus
