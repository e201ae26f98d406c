#include "emulator/zerobus_dialects.h"

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "emulator/arrow_rows.h"
#include "emulator/encoding.h"

namespace forebay::emulator {
namespace {

namespace wire = databricks::zerobus;
using Json = nlohmann::json;

Json AckJson(Acked acked) {
  return {{"ack_up_to_offset", acked.offset}, {"ack_up_to_records", acked.rows}};
}

FlightDialect::Response ResultWith(const Json& metadata) {
  FlightDialect::Response result;
  result.set_app_metadata(metadata.dump());
  return result;
}

}  // namespace

Status Numbered(Code code, const std::string& text, int number) {
  return Fail(code, "{}. Error Code: {}, Error State: 3.", text, number);
}

Result<std::string> RecordDialect::Open(const Request& request, const std::string& table,
                                        const std::vector<Field>& /*columns*/) {
  const wire::CreateIngestStreamRequest& create = request.create_stream();
  json_ = create.record_type() == wire::JSON;
  if (LowerCase(create.table_name()) != table || json_ != create.descriptor_proto().empty() ||
      (!json_ && create.record_type() != wire::PROTO)) {
    return Numbered(Code::kInvalidArgument, "Expected a valid create_stream request", 4000);
  }
  return create.descriptor_proto();
}

Result<std::vector<const std::string*>> RecordDialect::Records(const Request& request,
                                                               std::int64_t offset) const {
  const auto& one = request.ingest_record();
  const auto& batch = request.ingest_record_batch();
  const auto& listed = json_ ? batch.json_batch().records() : batch.proto_encoded_batch().records();
  std::vector<const std::string*> records(listed.pointer_begin(), listed.pointer_end());
  if (json_ && one.has_json_record()) records = {&one.json_record()};
  if (!json_ && one.has_proto_encoded_record()) records = {&one.proto_encoded_record()};
  if ((!one.has_offset_id() && !batch.has_offset_id()) ||
      one.offset_id() + batch.offset_id() != offset || records.empty())
    return Numbered(Code::kInvalidArgument, "Wrong offset or record type", 4000);
  return records;
}

RecordDialect::Response RecordDialect::Opened() {
  Response response;
  response.mutable_create_stream_response()->set_stream_id(RandomUuid());
  return response;
}

RecordDialect::Response RecordDialect::Ack(Acked acked) {
  Response response;
  response.mutable_ingest_record_response()->set_durability_ack_up_to_offset(acked.offset);
  return response;
}

RecordDialect::Response RecordDialect::CloseSignal(Acked /*acked*/, std::int64_t grace_ms) {
  Response signal;
  auto& grace = *signal.mutable_close_stream_signal()->mutable_duration();
  grace.set_seconds(grace_ms / 1000);
  grace.set_nanos(static_cast<int>(grace_ms % 1000 * 1'000'000));
  return signal;
}

Result<std::string> FlightDialect::Open(const Request& request, const std::string& /*table*/,
                                        const std::vector<Field>& columns) {
  columns_ = columns;
  if (const Status suits = CheckArrowSchema(columns_, request.data_header()); !suits.ok())
    return Numbered(Code::kInvalidArgument, "Arrow schema validation failed: " + Message(suits),
                    8001);
  return "";
}

Result<std::vector<const std::string*>> FlightDialect::Records(const Request& request,
                                                               std::int64_t offset) {
  const Json metadata = Json::parse(request.app_metadata(), nullptr, /*allow_exceptions=*/false);
  if (!metadata.is_object() || metadata.value("offset_id", Json()) != offset)
    return Numbered(Code::kInvalidArgument, "Wrong offset", 4000);
  auto decoded = ArrowToJson(columns_, request.data_header(), request.data_body());
  if (!decoded.ok()) return Numbered(Code::kInvalidArgument, Message(decoded.status()), 4044);
  records_ = *std::move(decoded);
  std::vector<const std::string*> records;
  records.reserve(records_.size());
  for (const std::string& record : records_) records.push_back(&record);
  return records;
}

FlightDialect::Response FlightDialect::Ack(Acked acked) { return ResultWith(AckJson(acked)); }

FlightDialect::Response FlightDialect::CloseSignal(Acked acked, std::int64_t grace_ms) {
  Json metadata = AckJson(acked);
  metadata["close_stream_duration_ms"] = grace_ms;
  return ResultWith(metadata);
}

}  // namespace forebay::emulator
