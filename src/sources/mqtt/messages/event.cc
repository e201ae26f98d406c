#include "sources/mqtt/messages/event.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "sources/mqtt/messages/event_generated.h"
#include "sources/mqtt/messages/sparkplug.h"
#include "sources/mqtt/messages/topics.h"
#include "sources/stored_table.h"

namespace forebay::mqtt {
namespace {

using config::Fact;
using rows::Scalar;
using rows::TextOrNull;
using sources::TextOf;

constexpr std::string_view kLevel = "topic.";
constexpr std::string_view kProperty = "property.";

class MqttEnvelope final : public rows::Envelope {
 public:
  Status Open(std::string_view event) override {
    ASSIGN_OR_RETURN(message_, sources::OpenStoredTable<disk::MqttMessage>(
                                   event, alignof(flatbuffers::uoffset_t), scratch_));
    return Ok();
  }

  std::optional<rows::Body> body() const override {
    return rows::Body{storage::View(message_->body())};
  }

  Result<Scalar> Get(const config::EnvelopeColumn& column) override {
    if (column.group.empty()) return OwnFact(column.key);
    return column.group == "property" ? Property(column.key) : Scalar();
  }

  formats::Hints hints() const override {
    formats::Hints hints{.topic = TextOf(message_->topic()),
                         .splits_nested = message_->splits_templates()};
    const auto* names = message_->metric_names();
    const auto* types = message_->metric_types();
    for (flatbuffers::uoffset_t i = 0;
         names != nullptr && types != nullptr && i < std::min(names->size(), types->size()); ++i)
      hints.fields.push_back({TextOf(names->Get(i)), types->Get(i)});
    return hints;
  }

 private:
  Scalar OwnFact(std::string_view key) {
    if (key == "run_id") return TextOrNull(TextOf(message_->run_id()));
    if (key == rows::kContentType) return TextOrNull(TextOf(message_->content_type()));
    if (key == "properties") return Properties();
    if (key == "topic") return TextOrNull(TextOf(message_->topic()));
    if (key == "client_id") return TextOrNull(TextOf(message_->client_id()));
    if (key == "user") return TextOrNull(TextOf(message_->user()));
    if (key == "qos") return std::int64_t{message_->qos()};
    if (key == "retained") return std::int64_t{message_->retained() ? 1 : 0};
    if (!key.starts_with(kLevel)) return {};
    const std::string_view topic = TextOf(message_->topic());
    const auto levels = Split(topic, '/');
    const bool to_the_end = key.ends_with(':');
    key.remove_suffix(to_the_end ? 1 : 0);
    std::int64_t level = ParseNumber(key.substr(kLevel.size())).value_or(0);
    if (level < 0) level += std::ssize(levels);
    if (level < 0 || level >= std::ssize(levels)) return {};
    return TextOrNull(to_the_end ? topic.substr(levels[level].data() - topic.data())
                                 : levels[level]);
  }

  Scalar Property(const std::string& name) const {
    if (message_->properties() == nullptr) return {};
    for (const disk::Pair* pair : *message_->properties()) {
      if (TextOf(pair->name()) == name) return TextOrNull(TextOf(pair->value()));
    }
    return {};
  }

  // A name that comes more than once has a list of its values.
  Scalar Properties() {
    if (message_->properties() == nullptr) return "{}";
    nlohmann::json all;
    for (auto& [name, value] : sources::LoadPairs(message_->properties()))
      all[name].push_back(std::move(value));
    for (nlohmann::json& values : all) {
      if (values.size() == 1) values = values.front().get<std::string>();
    }
    return text_ = all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  const disk::MqttMessage* message_ = nullptr;
  Buffer scratch_;
  std::string text_;
};

Status CheckWantedTopic(std::string_view filter) {
  if (IsValidFilter(filter)) return Ok();
  return Invalid("it is no topic filter: + and # each take a whole level, and # only the last");
}

Status CheckWantedLevel(std::string_view level) {
  if (level.find_first_of("/+#") == std::string_view::npos) return Ok();
  return Invalid("one level of a topic has no /, + or #; test `topic` with a filter instead");
}

Result<config::EnvelopeColumn> FindLevel(const std::string& key) {
  const bool to_the_end = key.ends_with(':');
  const std::string number =
      key.substr(kLevel.size(), key.size() - kLevel.size() - (to_the_end ? 1 : 0));
  if (!ParseNumber<int>(number)) {
    return Invalid(R"(a topic's level is a number: "topic.0" is the first, "topic.-1" the last, )"
                   R"(and "topic.1:" all from the second on)");
  }
  config::EnvelopeColumn column = config::ColumnOfKind(key);
  column.check_wanted = to_the_end ? &CheckWantedTopic : &CheckWantedLevel;
  if (!to_the_end) return column;
  column.column.name = "topic_from_" + ReplaceAll(number, "-", "_");
  column.matches = &Matches;
  return column;
}

}  // namespace

std::string Encode(std::string_view run_id, const MqttMessage& message) {
  flatbuffers::FlatBufferBuilder builder(message.body.size() + sources::kTableFramingBytes);
  const auto body = storage::CreateBytes(builder, message.body);
  const auto topic = builder.CreateString(message.topic);
  const auto run = builder.CreateString(run_id.data(), run_id.size());
  const auto unless_empty = [&](const std::string& text) {
    return text.empty() ? 0 : builder.CreateString(text);
  };
  const auto type = unless_empty(message.content_type);
  const auto client_id = unless_empty(message.client_id);
  const auto user = unless_empty(message.user);
  const auto properties = sources::StorePairs(builder, message.properties);
  std::vector<flatbuffers::Offset<flatbuffers::String>> names;
  std::vector<std::uint8_t> types;
  for (const KnownMetric& metric : message.known) {
    names.push_back(builder.CreateSharedString(metric.name));
    types.push_back(metric.type);
  }
  const auto stored_names = names.empty() ? 0 : builder.CreateVector(names);
  const auto stored_types = types.empty() ? 0 : builder.CreateVector(types);
  builder.Finish(disk::CreateMqttMessage(
      builder, run, topic, static_cast<std::uint8_t>(message.qos), message.retained, type,
      properties, body, stored_names, stored_types,
      /*splits_templates=*/message.topic.starts_with(kSparkplugRoot), client_id, user));
  return std::string(storage::BytesOf(builder));
}

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& /*shape*/) {
  return std::make_unique<MqttEnvelope>();
}

std::vector<config::EnvelopeColumn> RawColumns() {
  using config::ColumnOfKind;
  using config::Identity;
  using config::PlainColumn;
  using config::ScopeColumn;
  using Type = config::ColumnType::Kind;
  config::EnvelopeColumn topic = config::ColumnOfKind("topic");
  topic.matches = &Matches;
  topic.check_wanted = &CheckWantedTopic;
  return {Identity(ScopeColumn("source_name", 1)),
          Identity(ColumnOfKind("run_id")),
          Identity(PlainColumn("sequence_number", Fact::kSequence, Type::kBigInt)),
          topic,
          ColumnOfKind("qos", Type::kInt),
          ColumnOfKind("retained", Type::kBoolean),
          ColumnOfKind("content_type"),
          ColumnOfKind("properties"),
          PlainColumn("body", Fact::kBody),
          PlainColumn("body_encoding", Fact::kBodyEncoding),
          PlainColumn("ingested_at", Fact::kIngestedAt, Type::kTimestamp)};
}

Result<config::EnvelopeColumn> FindColumn(const std::string& key) {
  const std::string lower = Lower(key);
  if (lower == "client_id" || lower == "user") return config::ColumnOfKind(lower);
  if (lower.starts_with(kLevel)) return FindLevel(lower);
  if (!lower.starts_with(kProperty)) return Fail(Code::kNotFound, "");
  return config::ColumnInGroup("property", key.substr(kProperty.size()));
}

}  // namespace forebay::mqtt
