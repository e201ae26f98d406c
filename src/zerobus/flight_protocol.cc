#include <deque>
#include <nlohmann/json.hpp>

#include "proto/flight.pb.h"
#include "zerobus/protocol.h"

namespace forebay::zerobus {
namespace {

namespace flight = arrow::flight::protocol;

std::optional<std::int64_t> NumberOf(const nlohmann::json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_number_integer()
             ? std::optional(found->get<std::int64_t>())
             : std::nullopt;
}

class FlightProtocol final : public Protocol {
 public:
  std::string method() const override { return "/arrow.flight.protocol.FlightService/DoPut"; }

  std::string FirstRequest(const std::string& /*table*/,
                           const std::string& descriptor) const override {
    flight::FlightData request;
    request.set_data_header(descriptor);
    return request.SerializeAsString();
  }

  // The batch is the rest of the FlightData, and protobuf takes fields in any order.
  Buffer NextRequestHead(std::size_t /*batch_bytes*/, std::int64_t rows) override {
    flight::FlightData request;
    request.set_app_metadata(fmt::format(R"({{"offset_id":{}}})", sent_requests_++));
    unacked_.push_back(rows);
    sent_rows_ += rows;
    Buffer head;
    head.Append(request.SerializeAsString());
    return head;
  }

  // It goes by the count of records, since an ack may cover only a part of the batch at its offset.
  Status TakeResponse(std::string_view bytes, relay::StreamState& state) override {
    flight::PutResult result;
    const bool parsed = result.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
    const auto ack =
        nlohmann::json::parse(result.app_metadata(), nullptr, /*allow_exceptions=*/false);
    if (!parsed || !ack.is_object())
      return Fail(Code::kUnavailable, "Zerobus sent a malformed response");
    state.opened = true;
    if (const auto grace = NumberOf(ack, "close_stream_duration_ms"))
      state.closing_within =
          std::chrono::milliseconds(std::clamp<std::int64_t>(*grace, 0, 3'600'000));
    const std::int64_t records = NumberOf(ack, "ack_up_to_records").value_or(0);
    if (records > sent_rows_)
      return Fail(Code::kUnavailable, "Zerobus acknowledged {} rows, out of {} sent", records,
                  sent_rows_);
    if (records <= acked_rows_) return Ok();
    state.acked_rows_of_next += records - std::exchange(acked_rows_, records);
    for (; !unacked_.empty() && unacked_.front() <= state.acked_rows_of_next;
         unacked_.pop_front()) {
      state.acked_rows_of_next -= unacked_.front();
      ++state.acked_requests;
    }
    return Ok();
  }

 private:
  std::int64_t sent_requests_ = 0;
  std::int64_t sent_rows_ = 0;
  std::int64_t acked_rows_ = 0;
  std::deque<std::int64_t> unacked_;  // the rows of each request
};

}  // namespace

std::unique_ptr<Protocol> MakeFlightProtocol() { return std::make_unique<FlightProtocol>(); }

}  // namespace forebay::zerobus
