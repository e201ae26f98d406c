#include "sources/tags/tag_rows.h"

#include "base/crypto.h"
#include "base/json_text.h"
#include "sources/tags/records.h"

namespace forebay::tags {
namespace {

constexpr std::size_t kRunIdBytes = 16;

class TagEnvelope final : public rows::Envelope {
 public:
  TagEnvelope(std::unique_ptr<Decoder> decoder, bool wants_server_time)
      : records_(std::make_unique<Records>(std::move(decoder), wants_server_time)) {}

  void SetReceivedTime(std::int64_t unix_us) override { records_->SetReceivedTime(unix_us); }

  Status Open(std::string_view event) override {
    if (event.size() < kRunIdBytes) return Invalid("the stored event is malformed");
    run_id_ = FormatUuid(event.substr(0, kRunIdBytes));
    payload_ = event.substr(kRunIdBytes);
    json_.Clear();
    return Ok();
  }

  std::optional<rows::Body> body() const override {
    return rows::Body{.bytes = payload_, .packed = true};
  }

  std::optional<rows::Body> Unpack() override {
    if (json_.size() == 0 && !WriteJson()) return body();
    return rows::Body{.bytes = json_.view(), .structured = true};
  }

  Result<rows::Scalar> Get(const config::EnvelopeColumn& column) override {
    return column.group.empty() && column.key == "run_id" ? rows::Scalar(run_id_) : rows::Scalar();
  }

  formats::Hints hints() const override { return {.records = records_.get()}; }

 private:
  bool WriteJson() {
    if (!records_->Read(payload_, {}).ok()) return false;
    json_.Append('[');
    for (std::size_t i = 0; i < records_->size(); ++i) {
      if (i > 0) json_.Append(',');
      const Result<const formats::Value*> record = records_->Get(i);
      record.ok() ? AppendJson(**record, json_) : AppendJsonString(Message(record.status()), json_);
    }
    json_.Append(']');
    return true;
  }

  const std::unique_ptr<Records> records_;
  std::string run_id_;
  std::string_view payload_;
  Buffer json_;
};

// The envelope does the work, since a backlog may be of another kind than its source is now.
class RecordsOfEnvelope final : public formats::Reader {
 public:
  Status Read(std::string_view body, const formats::Hints& hints) override {
    records_ = hints.records;
    if (records_ != nullptr) return records_->Read(body, hints);
    return Invalid("it holds no readings, since a source of another type stored it");
  }
  std::size_t size() const override { return records_ == nullptr ? 0 : records_->size(); }
  Result<const formats::Value*> Get(std::size_t document) override {
    return records_->Get(document);
  }
  std::size_t values() const override { return 0; }
  // The envelope may be gone by the time that an idle reader is asked.
  std::size_t bytes() const override { return 0; }

 private:
  formats::Reader* records_ = nullptr;
};

const config::Format& TagFormat() {
  static const auto* const format = new config::Format{
      .name = "tags",
      .is_kinds_own = true,
      .columns = config::ParseColumnType(
                     "struct<tag: string, measured_at: timestamp, quality: string, status: string, "
                     "is_historical: boolean, long_value: bigint, double_value: double, "
                     "boolean_value: boolean, string_value: string>")
                     ->type.children,
      .optional_fields = {"server_time"},
      .choices = {{"quality", {"good", "uncertain", "bad"}}},
      .series = {.key = {"tag"},
                 .values = {"long_value", "double_value", "boolean_value", "string_value"},
                 .time = "measured_at",
                 .qualities = {"quality", "status", "is_historical"},
                 .window_key = {"quality"}},
      .one_at_a_time = true,
      .make_reader = [](const config::FormatOptions& /*options*/,
                        const config::FieldNames& /*names*/) -> std::unique_ptr<formats::Reader> {
        return std::make_unique<RecordsOfEnvelope>();
      }};
  return *format;
}

}  // namespace

std::string NewRunId() {
  const std::array<std::uint64_t, 2> random = {RandomSeed(), RandomSeed()};
  return {reinterpret_cast<const char*>(random.data()), kRunIdBytes};
}

std::string BeginEvent(std::string_view run_id) {
  FOREBAY_CHECK(run_id.size() == kRunIdBytes);
  return std::string(run_id);
}

void DeclareTagRows(sources::Kind& kind) {
  using config::Fact;
  using config::Identity;
  using config::PlainColumn;
  using Type = config::ColumnType::Kind;
  config::EnvelopeColumn ingested_at =
      PlainColumn("ingested_at", Fact::kIngestedAt, Type::kTimestamp);
  ingested_at.in_typed_rows = true;
  kind.config.raw_columns = {
      Identity(config::ScopeColumn("source_name", 1)),
      Identity(config::ColumnOfKind("run_id")),
      Identity(PlainColumn("sequence_number", Fact::kSequence, Type::kBigInt)),
      PlainColumn("body", Fact::kBody),
      PlainColumn("body_encoding", Fact::kBodyEncoding),
      ingested_at};
  kind.config.formats = {&TagFormat()};
}

std::unique_ptr<rows::Envelope> MakeTagEnvelope(std::unique_ptr<Decoder> decoder,
                                                const config::RowShape& shape) {
  return std::make_unique<TagEnvelope>(
      std::move(decoder),
      !shape.typed() || shape.routing.field_names.wanted.contains("server_time"));
}

}  // namespace forebay::tags
