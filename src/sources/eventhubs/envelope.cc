#include <array>

#include "amqp/json.h"
#include "amqp/message.h"
#include "base/json_text.h"
#include "base/text.h"
#include "relay/event_label.h"
#include "sources/eventhubs/envelope.h"
#include "sources/eventhubs/fingerprint.h"

namespace forebay::eventhubs {
namespace {

using amqp::Type;
using rows::Body;
using rows::Scalar;

// The fields of the properties section, in order.
constexpr std::array<std::string_view, 13> kPropertyNames = {
    "message_id",       "user_id",          "to",
    "subject",          "reply_to",         "correlation_id",
    "content_type",     "content_encoding", "absolute_expiry_time",
    "creation_time",    "group_id",         "group_sequence",
    "reply_to_group_id"};
constexpr std::size_t kContentTypeIndex = 6;

// The groups of the columns whose keys the sender chooses.
constexpr const char* kPropertyGroup = "property";
constexpr const char* kAnnotationGroup = "annotation";
constexpr const char* kEitherGroup = "annotation_or_property";

Status Malformed(std::string_view what) {
  return Fail(Code::kInvalidArgument, "malformed AMQP {}", what);
}

class AmqpEnvelope final : public rows::Envelope {
 public:
  Status Open(std::string_view event) override {
    RETURN_IF_ERROR(amqp::ReadSections(event, sections_));
    offset_ = enqueued_time_ = partition_key_ = content_type_ = {};
    system_.Clear();
    system_.Append('{');
    RETURN_IF_ERROR(ReadAnnotations());
    RETURN_IF_ERROR(ReadProperties());
    if (sections_.footer.type != Type::kNull)
      RETURN_IF_ERROR(AddSystem("footer", sections_.footer));
    RETURN_IF_ERROR(Within("body", ReadBody()));
    system_.Append('}');
    return Ok();
  }

  std::optional<Body> body() const override { return body_; }

  std::string Label(std::string_view event) const override {
    const auto offset = amqp::FindAnnotation(event, amqp::kOffset);
    const std::string_view text = offset && offset->type == Type::kString ? offset->bytes : "";
    return relay::EventLabel{std::string(text), Fingerprint(event)}.Encode();
  }

  Result<Scalar> Get(const config::EnvelopeColumn& column) override {
    const std::string_view key = column.key;
    if (!column.group.empty()) return AsPlainText(Find(column));
    if (key == "offset") return AsText(offset_);
    if (key == "partition_key") return AsText(partition_key_);
    if (key == rows::kContentType) return AsText(content_type_);
    if (key == rows::kEnqueuedTime) return EnqueuedTime();
    if (key == "system_properties") return Scalar(system_.view());
    if (key != "properties") return Scalar();
    if (sections_.application_properties.type == Type::kNull) return Scalar("{}");
    return AsText(sections_.application_properties);
  }

 private:
  Result<Scalar> EnqueuedTime() const {
    std::int64_t micros = 0;
    const auto millis = enqueued_time_.Integer();
    if (!millis) return Scalar();
    if (__builtin_mul_overflow(*millis, 1000, &micros)) return Malformed("enqueued time");
    return Scalar(micros);
  }

  // Annotations come first: the service writes those, and a device cannot.
  amqp::Value Find(const config::EnvelopeColumn& column) const {
    if (column.group != kPropertyGroup) {
      if (const auto found = amqp::Find(sections_.annotations, column.key)) return *found;
    }
    if (column.group == kAnnotationGroup) return {};
    if (const auto found = amqp::Find(sections_.application_properties, column.key)) return *found;
    amqp::Cursor cursor(sections_.properties.bytes);
    for (std::size_t i = 0; i < kPropertyNames.size() && !cursor.done(); ++i) {
      const amqp::Value value = cursor.Next();
      if (kPropertyNames.at(i) == column.key) return value;
    }
    return {};
  }

  // As AsText, with no quotes around a time or an id. Kafka's headers are text, sent as binary.
  Result<Scalar> AsPlainText(const amqp::Value& value) {
    if (value.type == Type::kBinary && IsUtf8(value.bytes)) return Scalar(value.bytes);
    ASSIGN_OR_RETURN(const Scalar scalar, AsText(value));
    const auto* text = std::get_if<std::string_view>(&scalar);
    if (text == nullptr || value.type == Type::kString || !text->starts_with('"')) return scalar;
    if (text->find('\\') != std::string_view::npos) return scalar;
    return Scalar(text->substr(1, text->size() - 2));
  }

  // A string is itself; anything else is its JSON form.
  Result<Scalar> AsText(const amqp::Value& value) {
    if (value.type == Type::kNull) return Scalar();
    if (value.type == Type::kString && IsUtf8(value.bytes)) return Scalar(value.bytes);
    scratch_.Clear();
    RETURN_IF_ERROR(amqp::AppendJson(value, scratch_));
    return Scalar(scratch_.view());
  }

  void BeginSystemMember() {
    if (system_.size() > 1) system_.Append(',');
  }

  Status AddSystem(std::string_view name, const amqp::Value& value) {
    return AddSystem(amqp::Value{.type = Type::kString, .bytes = name}, value);
  }

  Status AddSystem(const amqp::Value& key, const amqp::Value& value) {
    BeginSystemMember();
    RETURN_IF_ERROR(amqp::AppendJsonKey(key, system_));
    system_.Append(':');
    return amqp::AppendJson(value, system_);
  }

  // Those with columns of their own are left out of system_properties.
  Status ReadAnnotations() {
    for (amqp::Cursor cursor(sections_.annotations.bytes); !cursor.done();) {
      const amqp::Value key = cursor.Next();
      const amqp::Value value = cursor.Next();
      if (key.type == Type::kInvalid || value.type == Type::kInvalid)
        return Malformed("annotation");
      const std::string_view name = key.type == Type::kString ? key.bytes : "";
      if (name == amqp::kOffset) {
        offset_ = value;
      } else if (name == amqp::kEnqueuedTime) {
        enqueued_time_ = value;
      } else if (name == amqp::kPartitionKey) {
        partition_key_ = value;
      } else if (name != amqp::kSequenceNumber) {
        RETURN_IF_ERROR(AddSystem(key, value));
      }
    }
    return Ok();
  }

  Status ReadProperties() {
    amqp::Cursor cursor(sections_.properties.bytes);
    for (std::size_t i = 0; i < kPropertyNames.size() && !cursor.done(); ++i) {
      const amqp::Value value = cursor.Next();
      if (value.type == Type::kInvalid) return Malformed("properties");
      if (i == kContentTypeIndex) {
        content_type_ = value;
      } else if (value.type != Type::kNull) {
        RETURN_IF_ERROR(AddSystem(kPropertyNames.at(i), value));
      }
    }
    return Ok();
  }

  Status ReadBody() {
    body_.reset();
    joined_.Clear();
    if (sections_.body.empty()) return Ok();
    if (sections_.body.size() > 1) return JoinSections();
    const amqp::Value& only = sections_.body.front();
    if (only.type == Type::kBinary || only.type == Type::kString) {
      body_ = {only.bytes};
    } else if (only.type != Type::kNull) {
      RETURN_IF_ERROR(amqp::AppendJson(only, joined_));
      body_ = {joined_.view(), /*structured=*/true};
    }
    return Ok();
  }

  // Several sections are one body, cut up. Where the cuts were is kept as `body_sections`.
  Status JoinSections() {
    const bool lists = sections_.form == amqp::BodyForm::kSequence;
    amqp::Value whole{.type = Type::kList};
    scratch_.Clear();
    BeginSystemMember();
    system_.Append(R"("body_sections":[)");
    for (const amqp::Value& section : sections_.body) {
      if (&section != sections_.body.data()) system_.Append(',');
      AppendUnsigned(lists ? section.count : section.bytes.size(), system_);
      (lists ? scratch_ : joined_).Append(section.bytes);
      whole.count += section.count;
    }
    system_.Append(']');
    whole.bytes = scratch_.view();
    if (lists) RETURN_IF_ERROR(amqp::AppendJson(whole, joined_));
    body_ = {joined_.view(), lists};
    return Ok();
  }

  amqp::Sections sections_;
  amqp::Value offset_;
  amqp::Value enqueued_time_;
  amqp::Value partition_key_;
  amqp::Value content_type_;
  std::optional<Body> body_;
  Buffer system_;
  Buffer joined_;
  Buffer scratch_;
};

}  // namespace

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& /*shape*/) {
  return std::make_unique<AmqpEnvelope>();
}

Result<config::EnvelopeColumn> FindProperty(const std::string& key) {
  // A plain word is more likely a misspelt column than a property.
  if (IsWord(key)) return Fail(Code::kNotFound, "");
  const std::size_t dot = key.find('.');
  const std::string prefix = dot == std::string::npos ? "" : Lower(key.substr(0, dot));
  if (prefix == "property" || prefix == "properties")
    return config::ColumnInGroup(kPropertyGroup, key.substr(dot + 1));
  if (prefix == "annotation" || prefix == "annotations")
    return config::ColumnInGroup(kAnnotationGroup, key.substr(dot + 1));
  config::EnvelopeColumn column = config::ColumnInGroup(kEitherGroup, key);
  column.named_loosely = true;
  return column;
}

}  // namespace forebay::eventhubs
