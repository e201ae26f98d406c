#include "base/length_prefix.h"
#include "proto/zerobus.pb.h"
#include "zerobus/protocol.h"

namespace forebay::zerobus {
namespace {

namespace wire = databricks::zerobus;

class RecordProtocol final : public Protocol {
 public:
  explicit RecordProtocol(config::RecordType type) : json_(type == config::RecordType::kJson) {}

  std::string method() const override { return "/databricks.zerobus.Zerobus/EphemeralStream"; }

  std::string FirstRequest(const std::string& table, const std::string& descriptor) const override {
    wire::EphemeralStreamRequest request;
    wire::CreateIngestStreamRequest& create = *request.mutable_create_stream();
    create.set_table_name(table);
    create.set_record_type(json_ ? wire::JSON : wire::PROTO);
    if (!json_) create.set_descriptor_proto(descriptor);
    return request.SerializeAsString();
  }

  Buffer NextRequestHead(std::size_t batch_bytes, std::int64_t /*rows*/) override {
    const auto field = [](int number, bool delimited) { return number << 3 | (delimited ? 2 : 0); };
    using Batch = wire::IngestRecordBatchRequest;
    Buffer inner;
    AppendVarint(field(Batch::kOffsetIdFieldNumber, false), inner);
    AppendVarint(sent_++, inner);
    AppendVarint(
        field(json_ ? Batch::kJsonBatchFieldNumber : Batch::kProtoEncodedBatchFieldNumber, true),
        inner);
    AppendVarint(batch_bytes, inner);
    Buffer head;
    AppendVarint(field(wire::EphemeralStreamRequest::kIngestRecordBatchFieldNumber, true), head);
    AppendVarint(inner.size() + batch_bytes, head);
    head.Append(inner.view());
    return head;
  }

  Status TakeResponse(std::string_view bytes, relay::StreamState& state) override {
    wire::EphemeralStreamResponse response;
    if (!response.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
      return Fail(Code::kUnavailable, "Zerobus sent a malformed response");
    if (response.has_create_stream_response()) state.opened = true;
    if (response.has_close_stream_signal()) {
      const auto& grace = response.close_stream_signal().duration();
      state.closing_within =
          std::chrono::seconds(std::clamp<std::int64_t>(grace.seconds(), 0, 3600)) +
          std::chrono::nanoseconds(grace.nanos());
    }
    // An absent offset reads as 0, which would pass for an ack.
    if (!response.ingest_record_response().has_durability_ack_up_to_offset()) return Ok();
    const std::int64_t offset = response.ingest_record_response().durability_ack_up_to_offset();
    if (offset >= sent_ || offset + 1 < state.acked_requests)
      return Fail(Code::kUnavailable, "Zerobus acknowledged offset {}, out of {} sent", offset,
                  sent_);
    state.acked_requests = offset + 1;
    return Ok();
  }

 private:
  const bool json_;
  std::int64_t sent_ = 0;
};

}  // namespace

std::unique_ptr<Protocol> MakeRecordProtocol(config::RecordType type) {
  return std::make_unique<RecordProtocol>(type);
}

}  // namespace forebay::zerobus
