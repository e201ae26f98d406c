// The two protocols that Zerobus takes rows in, as far as they differ. Each has the same members:
// Open checks a stream's first request, and returns the protobuf descriptor if there is one.
// Records checks a later request, and returns its records, which last until the next call.
#pragma once

#include "emulator/workspace.h"
#include "proto/flight.pb.h"
#include "proto/zerobus.pb.h"

namespace forebay::emulator {

// With the ending that the service's messages have.
Status Numbered(Code code, const std::string& text, int number);

// The status's google.rpc.Status with its ErrorInfo, serialised; empty if it has none.
std::string DetailsOf(const Status& status);

struct Acked {
  std::int64_t offset = -1;
  std::int64_t rows = 0;
};

class RecordDialect {
 public:
  using Request = databricks::zerobus::EphemeralStreamRequest;
  using Response = databricks::zerobus::EphemeralStreamResponse;
  static constexpr bool kAcksRows = false;

  Result<std::string> Open(const Request& request, const std::string& table,
                           const std::vector<Field>& columns);
  Result<std::vector<const std::string*>> Records(const Request& request,
                                                  std::int64_t offset) const;
  std::string record_type() const { return json_ ? "json" : "protobuf"; }

  static Response Opened();
  static Response Ack(Acked acked);
  static Response CloseSignal(Acked acked, std::int64_t grace_ms);

 private:
  bool json_ = true;
};

class FlightDialect {
 public:
  using Request = arrow::flight::protocol::FlightData;
  using Response = arrow::flight::protocol::PutResult;
  static constexpr bool kAcksRows = true;

  Result<std::string> Open(const Request& request, const std::string& table,
                           const std::vector<Field>& columns);
  Result<std::vector<const std::string*>> Records(const Request& request, std::int64_t offset);
  static std::string record_type() { return "arrow"; }

  static Response Opened() { return Ack({}); }
  static Response Ack(Acked acked);
  static Response CloseSignal(Acked acked, std::int64_t grace_ms);

 private:
  std::vector<Field> columns_;
  std::vector<std::string> records_;
};

}  // namespace forebay::emulator
