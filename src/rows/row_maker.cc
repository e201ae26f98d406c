#include "rows/row_maker.h"

#include <algorithm>

#include "base/text.h"

namespace forebay::rows {
namespace {

using config::Fact;

using relay::Fate;

// The names that would mend it are event content, so the message can only point to the key.
Status FillsNoColumn(const config::RowShape& shape, const Value& record) {
  const auto has = [&record](Value::Kind kind) {
    return std::any_of(record.first_child(), record.next(),
                       [kind](const Value& value) { return value.kind == kind; });
  };
  std::string_view fix = "name its fields in `schema`, or map them with `fields`";
  if (shape.splitting.format == config::Format::kText) {
    fix = "check field_delimiter and the header's names, or map them with `fields`";
  } else if (record.kind == Value::Kind::kArray) {
    fix = "it is an array, so add [*] to `records` for a row from each element";
  } else if (!record.container()) {
    fix = R"(it is not an object, so give it a column, as in fields = { value = "@" })";
  } else if (has(Value::Kind::kArray)) {
    fix = "if it is a wrapper, set `records` to the path of its records, or else use `fields`";
  } else if (has(Value::Kind::kObject)) {
    fix = "reach its nested values with `fields`";
  }
  return Fail(Code::kInvalidArgument,
              "the record fills no column: {}. `forebay sql SOURCE --sample` proposes a mapping",
              fix);
}

bool LooksLikeBase64(const std::optional<Body>& body) {
  constexpr std::size_t kShortest = 8;
  return body && body->may_be_base64 && body->bytes.size() >= kShortest && FromBase64(body->bytes);
}

std::unique_ptr<RecordWriter> MakeWriter(config::RecordType type, const Layout& layout) {
  if (type == config::RecordType::kArrow) return MakeArrowWriter(layout.row, layout.table);
  return type == config::RecordType::kJson ? MakeJsonWriter() : MakeProtobufWriter();
}

std::unique_ptr<TableCheck> CheckIfNeeded(const Slot& row, const std::vector<config::Column>* table,
                                          RecordWriter& writer) {
  if (table == nullptr) return nullptr;
  auto check = std::make_unique<TableCheck>(row, *table, writer);
  return check->needed() ? std::move(check) : nullptr;
}

}  // namespace

RowMaker::RowMaker(const EventFormats& formats, config::RowShape shape, Layout layout,
                   const std::vector<config::Column>* table, std::shared_ptr<ArrivalWatch> watch)
    : formats_(formats),
      shape_(std::move(shape)),
      layout_(std::move(layout)),
      plain_writer_(MakeWriter(shape_.record_type, layout_)),
      check_(CheckIfNeeded(layout_.row, table, *plain_writer_)),
      writer_(check_ ? check_.get() : plain_writer_.get()),
      has_body_column_(shape_.Has(Fact::kBody)),
      needs_record_index_((shape_.Has(Fact::kSequence) || shape_.Has(Fact::kMessageId)) &&
                          !shape_.Has(Fact::kRecordIndex)),
      converter_(shape_.values, *writer_, !shape_.rescue_column.empty()),
      splitter_(shape_.splitting, shape_.routing.field_names),
      router_(shape_, splitter_) {
  for (const config::Field& field : shape_.fields)
    fields_.emplace_back(field.path, shape_.splitting.records);
  if (shape_.values.zone)
    local_times_.emplace(*shape_.values.zone, std::move(watch),
                         std::bind_front(&RowMaker::Survey, this));
}

Result<Envelope*> RowMaker::EnvelopeOf(const std::string& kind) {
  if (last_envelope_ == nullptr || last_envelope_->first != kind)
    last_envelope_ = &*envelopes_.try_emplace(kind).first;
  std::unique_ptr<Envelope>& envelope = last_envelope_->second;
  if (!envelope && formats_.contains(kind)) envelope = formats_.at(kind).envelope(shape_);
  if (envelope) return envelope.get();
  return Fail(Code::kUnimplemented, "a newer version of Forebay stored this kind of event");
}

std::string RowMaker::Label(const storage::Origin& origin, const storage::Event& event) {
  const Result<Envelope*> envelope = EnvelopeOf(origin.kind);
  return envelope.ok() ? (*envelope)->Label(event.bytes) : "";
}

Status RowMaker::OpenEnvelope(const storage::Origin& origin, const storage::Event& event) {
  origin_ = &origin;
  event_ = event;
  ASSIGN_OR_RETURN(envelope_, EnvelopeOf(origin.kind));
  return envelope_->Open(event.bytes);
}

const std::vector<Fate>& RowMaker::Open(const storage::Origin& origin,
                                        const storage::Event& event) {
  event_failure_ = OpenEnvelope(origin, event);
  // Nobody can tell whose it is, so each table keeps a dead letter of it.
  if (!event_failure_.ok()) return one_fate_ = {Fate::kRow};
  if (local_times_) local_times_->Open(origin.partition, ArrivalMicros());
  Facts facts(origin, event_, *envelope_, envelope_->body());
  const std::vector<Fate>& fates = router_.Open(facts, *envelope_);
  if (fates.size() == 1) return fates;
  event_failure_ = CheckRecords(fates);
  return fates.empty() && !event_failure_.ok() ? one_fate_ = {Fate::kRow} : fates;
}

// A hub or a queue had the event before the relay did, and its clock is right.
std::int64_t RowMaker::ArrivalMicros() {
  const Scalar enqueued = envelope_->Get({.fact = Fact::kEnqueuedTime}).value_or(Scalar());
  const auto* micros = std::get_if<std::int64_t>(&enqueued);
  return micros != nullptr ? *micros : event_.received_at_us;
}

// This maker is in the middle of a row, so another does the reading.
void RowMaker::Survey(LocalTimes& found) {
  if (!surveyor_) {
    config::RowShape shape = shape_;
    shape.record_type = config::RecordType::kJson;
    surveyor_ = std::make_unique<RowMaker>(formats_, std::move(shape), layout_);
  }
  const std::vector<Fate>& fates = surveyor_->Open(*origin_, event_);
  Buffer unused;
  for (std::size_t record = 0; record < fates.size(); ++record) {
    unused.Clear();
    if (fates[record] == Fate::kRow) surveyor_->WriteRow(record, &found, unused).IgnoreError();
  }
}

Status RowMaker::CheckRecords(const std::vector<Fate>& fates) const {
  if (needs_record_index_ && std::ranges::count(fates, Fate::kRow) > 1) {
    return Invalid(
        "the event has several records, and their rows would look like copies of one; add "
        "record_index = true to `columns`, and that column to the table");
  }
  if (!fates.empty() || !shape_.splitting.header || !router_.answers_for_empty_event()) return Ok();
  // A line of values that was taken for the header must not vanish.
  const auto is_known = [this](const std::string& name) {
    return layout_.row.Find(name) != nullptr ||
           std::ranges::any_of(shape_.fields, [&](const config::Field& field) {
             return !field.path.steps.empty() && field.path.steps.front().name == name;
           });
  };
  if (std::ranges::any_of(splitter_.field_names(), is_known)) return Ok();
  return Invalid("the body has one line, and it names no column; check `header`");
}

Status RowMaker::Make(std::size_t record, Buffer& out) {
  began_row_ = false;
  RETURN_IF_ERROR(event_failure_);
  Status written = WriteRow(record, local_times_ ? &*local_times_ : nullptr, out);
  if (written.ok() || splitter_.size() > 1 || !LooksLikeBase64(envelope_->body())) return written;
  return Fail(written.code(),
              R"({}. The message looks like base64; if it is, set message_encoding = "base64")",
              Message(written));
}

Status RowMaker::WriteRow(std::size_t record, LocalTimes* local_times, Buffer& out) {
  ASSIGN_OR_RETURN(const Value* value, splitter_.Get(record));
  if (local_times != nullptr) local_times->BeginRow(record);
  converter_.BeginRow(local_times);
  writer_->BeginRecord(out);
  began_row_ = true;
  if (shape_.splitting.format == config::Format::kText && !shape_.splitting.header) {
    RETURN_IF_ERROR(WriteInOrder(*value));
  } else if (shape_.typed()) {
    RETURN_IF_ERROR(WriteByName(record, *value));
  }
  RETURN_IF_ERROR(WriteEnvelope(record));
  if (Rescued& rescued = converter_.rescued(); !rescued.empty())
    RETURN_IF_ERROR(
        converter_.Column(layout_.row.children.back(), {Value::Kind::kField, rescued.Finish()}));
  writer_->EndRecord();
  return Ok();
}

Status RowMaker::WriteInOrder(const Value& line) {
  if (line.inside != layout_.body_columns) {
    return Fail(Code::kInvalidArgument, "the body: it has {} fields for {} columns{}", line.inside,
                layout_.body_columns, line.inside == 1 ? "; check field_delimiter" : "");
  }
  for (std::size_t i = 0; i < line.inside; ++i)
    RETURN_IF_ERROR(converter_.Field(layout_.row.children[i], line.first_child() + i));
  return Ok();
}

Status RowMaker::WriteByName(std::size_t record, const Value& value) {
  const Slot* first_field = layout_.row.children.data() + layout_.body_columns;
  bool could_fill = layout_.body_columns > 0;
  taken_.clear();
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    PathLookup& field = fields_[i];
    if (const Status found = field.Find(splitter_, record); !found.ok())
      return Within("column " + first_field[i].name, found);
    if (!field.within_record()) continue;
    could_fill = true;
    taken_.insert(taken_.end(), field.found().begin(), field.found().end());
  }
  std::ranges::sort(taken_, std::less());

  static constexpr Value kNoMembers{Value::Kind::kObject};
  const Value& content = *splitter_.json().Unwrap(&value);
  const bool is_object = content.kind == Value::Kind::kObject;
  const bool may_be_empty =
      !could_fill || !taken_.empty() || has_body_column_ || !shape_.rescue_column.empty();
  if (!is_object && !may_be_empty) return FillsNoColumn(shape_, content);
  if (!is_object) converter_.OnUnknownRecord(value, taken_);
  const Result<std::size_t> matched = converter_.Members(layout_.row, layout_.body_columns,
                                                         is_object ? content : kNoMembers, taken_);
  RETURN_IF_ERROR(matched.status());
  if (*matched == 0 && !may_be_empty) return FillsNoColumn(shape_, content);
  for (std::size_t i = 0; i < fields_.size(); ++i)
    RETURN_IF_ERROR(converter_.Field(first_field[i], fields_[i].value()));
  return Ok();
}

Status RowMaker::WriteEnvelope(std::size_t record) {
  if (shape_.envelope.empty()) return Ok();
  const std::optional<Body> body = has_body_column_ ? splitter_.BodyOf(record) : envelope_->body();
  // Refused before it is written, since its row would take several times its size in memory.
  if (has_body_column_ && body && std::ssize(body->bytes) > max_body_bytes_) {
    return Fail(Code::kOutOfRange, "its body is {}, more than the {} bytes that Zerobus takes",
                FormatBytes(std::ssize(body->bytes)), max_body_bytes_);
  }
  Facts facts(*origin_, event_, *envelope_, body, static_cast<std::int64_t>(record));
  const Slot* slot = layout_.row.children.data() + layout_.body_columns + fields_.size();
  for (const config::EnvelopeColumn& column : shape_.envelope) {
    if (column.fact == Fact::kBody && slot->kind == Slot::Kind::kBinary && body) {
      writer_->Bytes(*slot++, body->bytes);
      continue;
    }
    const Result<Scalar> value = facts.Get(column);
    if (!value.ok()) return Within("column " + slot->name, value.status());
    RETURN_IF_ERROR(WriteFact(*slot++, column, *value));
  }
  return Ok();
}

Status RowMaker::WriteFact(const Slot& slot, const config::EnvelopeColumn& column,
                           const Scalar& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  const auto* number = std::get_if<std::int64_t>(&value);
  if (text == nullptr && number == nullptr) return converter_.Column(slot, {});
  if (slot.kind == column.column.type.kind) {
    text != nullptr ? writer_->Text(slot, *text) : writer_->Integer(slot, *number);
    return Ok();
  }
  // The table gives this column another type than the usual one.
  if (text != nullptr) return converter_.Column(slot, {Value::Kind::kField, *text});
  const bool time = column.column.type.kind == Slot::Kind::kTimestamp;
  return converter_.Column(
      slot, {Value::Kind::kField, time ? FormatMicros(*number) : std::to_string(*number)});
}

}  // namespace forebay::rows
