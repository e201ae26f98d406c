#include "emulator/zerobus_dialects.h"

#include <absl/strings/cord.h>
#include <google/protobuf/unknown_field_set.h>

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "emulator/arrow_rows.h"
#include "emulator/encoding.h"

namespace forebay::emulator {
namespace {

namespace wire = databricks::zerobus;
using Json = nlohmann::json;

constexpr const char* kErrorInfoType = "type.googleapis.com/google.rpc.ErrorInfo";

// A protobuf message whose fields are all strings or messages, by their numbers.
std::string Serialised(const std::map<int, std::string>& fields) {
  google::protobuf::UnknownFieldSet message;
  for (const auto& [number, bytes] : fields) message.AddLengthDelimited(number, bytes);
  std::string bytes;
  message.SerializeToString(&bytes);
  return bytes;
}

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

std::string DetailsOf(const Status& status) {
  const auto info = status.GetPayload(kErrorInfoType);
  if (!info) return "";
  const std::string code = {'\x08', static_cast<char>(status.code())};  // field 1, a varint
  return code + Serialised({{2, Message(status)},
                            {3, Serialised({{1, kErrorInfoType}, {2, std::string(*info)}})}});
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
  Result<std::vector<Field>> sent = ColumnsOfArrowSchema(columns, request.data_header());
  if (!sent.ok()) {
    const std::string why = Message(sent.status());
    const std::string causes = Serialised({{1, "causes"}, {2, why.substr(0, why.find(':'))}});
    Status refusal =
        Numbered(Code::kInvalidArgument, "Arrow schema validation failed: " + why, 8001);
    refusal.SetPayload(kErrorInfoType,
                       absl::Cord(Serialised({{1, "SCHEMA_VALIDATION_FAILED"}, {3, causes}})));
    return refusal;
  }
  columns_ = *std::move(sent);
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
