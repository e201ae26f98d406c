#include "rows/table/row_maker.h"

#include <algorithm>

#include "base/text.h"
#include "rows/table/surroundings.h"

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
  if (!shape.splitting.format->advice.empty()) {
    fix = shape.splitting.format->advice;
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
                   const std::vector<config::Column>* table, std::shared_ptr<ArrivalWatch> watch,
                   std::unique_ptr<RecordWriter> writer)
    : formats_(formats),
      shape_(std::move(shape)),
      layout_(std::move(layout)),
      plain_writer_(writer ? std::move(writer) : MakeWriter(shape_.record_type, layout_)),
      check_(CheckIfNeeded(layout_.row, table, *plain_writer_)),
      writer_(check_ ? check_.get() : plain_writer_.get()),
      by_position_(shape_.splitting.fills_by_position()),
      has_body_column_(shape_.Has(Fact::kBody)),
      needs_record_index_(
          std::ranges::any_of(shape_.envelope, &config::EnvelopeColumn::names_event) &&
          !shape_.Has(Fact::kRecordIndex)),
      converter_(shape_.values, *writer_, !shape_.rescue_column.empty(),
                 shape_.typed() && shape_.splitting.format->is_kinds_own),
      table_(TableOf(shape_)) {
  const Slot* slots = layout_.row.children.data() + layout_.body_columns;
  for (std::size_t i = 0; i < shape_.fields.size(); ++i) {
    const config::Field& field = shape_.fields[i];
    fields_.push_back({{field.path, field.more_paths, shape_.splitting.records}, slots + i});
    for (std::size_t other = 0; other < shape_.fields.size(); ++other) {
      fields_[i].kept_as_text |= other != i && slots[other].kind == Slot::Kind::kString &&
                                 shape_.fields[other].path == field.path &&
                                 shape_.fields[other].more_paths == field.more_paths;
    }
  }
  for (const config::JsonPath& records : shape_.routing.records_of_tables)
    records_of_tables_.push_back(RescueKeyOf(records.steps));
  if (shape_.values.zone)
    local_times_.emplace(*shape_.values.zone, std::move(watch),
                         std::bind_front(&RowMaker::Survey, this));
}

std::string RowMaker::Label(const storage::Origin& origin, const storage::Event& event) {
  std::unique_ptr<Envelope>& envelope = label_readers_[origin.kind];
  if (!envelope && formats_.contains(origin.kind))
    envelope = formats_.at(origin.kind).envelope(shape_);
  return envelope ? envelope->Label(event.bytes) : "";
}

std::span<const Fate> RowMaker::Open(const storage::Origin& origin, const storage::Event& event) {
  if (!own_event_) own_event_.emplace(std::make_shared<Router>(formats_, std::vector{&shape_}));
  own_event_->Open(origin, event, relay::SplitEvent::kAnyRoom);
  return Open(origin, *own_event_);
}

std::span<const Fate> RowMaker::Open(const storage::Origin& origin, RoutedEvent& event) {
  static constexpr Fate kOneBadRow = Fate::kRow;
  origin_ = &origin;
  event_ = &event;
  share_ = event.ShareOf(table_);
  event_failure_ = share_.failure;
  if (share_.splitter == nullptr) return share_.fates;
  // An event that spans batches is opened for each, and must not be surveyed for each.
  const std::uint64_t split = share_.splitter->serial();
  if (local_times_ && std::exchange(timed_split_, split) != split)
    local_times_->Open(origin.partition, ArrivalMicros());
  event_failure_ = CheckRecords();
  return share_.fates.empty() && !event_failure_.ok() ? std::span(&kOneBadRow, 1) : share_.fates;
}

void RowMaker::FreeScratch() {
  converter_.FreeScratch();
  for (Field& field : fields_) field.lookup.FreeScratch();
  formats::Empty(taken_);
  formats::Empty(claimed_);
  record_text_.Clear();
}

std::int64_t RowMaker::ArrivalMicros() {
  static const config::EnvelopeColumn kColumn = config::ColumnOfKind(std::string(kEnqueuedTime));
  const Scalar enqueued = event_->envelope().Get(kColumn).value_or(Scalar());
  const auto* micros = std::get_if<std::int64_t>(&enqueued);
  return micros != nullptr ? *micros : event_->event().received_at_us;
}

// This maker is in the middle of a row, so another does the reading. That one needs a split of its
// own if getting another record would take away this one's values.
void RowMaker::Survey(LocalTimes& found) {
  config::RowShape shape = shape_;
  shape.record_type = config::RecordType::kJson;
  RowMaker surveyor(formats_, std::move(shape), layout_);
  const std::span<const Fate> fates = shape_.typed() && shape_.splitting.format->one_at_a_time
                                          ? surveyor.Open(*origin_, event_->event())
                                          : surveyor.Open(*origin_, *event_);
  Buffer unused;
  for (std::size_t record = 0; record < fates.size(); ++record) {
    unused.Clear();
    if (fates[record] == Fate::kRow) surveyor.WriteRow(record, &found, unused).IgnoreError();
  }
}

Status RowMaker::CheckRecords() const {
  if (needs_record_index_ && share_.rows > 1) {
    return Invalid(
        "the event has several records, and their rows would look like copies of one; add "
        "record_index = true to `columns`, and that column to the table");
  }
  if (!share_.fates.empty() || !share_.answers_for_empty_event) return Ok();
  // A line of values that was taken for the header must not vanish.
  const std::vector<std::string>* header = share_.splitter->documents().reader()->header();
  const auto is_known = [this](const std::string& name) {
    return layout_.row.Find(name) != nullptr ||
           shape_.routing.field_names.wanted.contains(Lower(name));
  };
  if (header == nullptr || std::ranges::any_of(*header, is_known)) return Ok();
  if (header->size() == 1 && header->front().find_first_of(",;\t|") != std::string::npos)
    return Invalid("the header is one field, and it names no column; check field_delimiter");
  return Invalid("the body has one line, and it names no column; check `header`");
}

Status RowMaker::Make(std::size_t record, Buffer& out) {
  began_row_ = false;
  RETURN_IF_ERROR(event_failure_);
  return WriteRow(record, local_times_ ? &*local_times_ : nullptr, out);
}

Status RowMaker::MakeFrom(const Value& fields, std::size_t record, Buffer& out) {
  converter_.BeginRow();
  writer_->BeginRecord(out);
  began_row_ = true;
  RETURN_IF_ERROR(converter_.Members(layout_.row, layout_.body_columns, fields).status());
  RETURN_IF_ERROR(WriteEnvelope(record));
  writer_->EndRecord();
  return Ok();
}

Status RowMaker::WriteRow(std::size_t record, LocalTimes* local_times, Buffer& out) {
  ASSIGN_OR_RETURN(const Value* value, share_.splitter->Get(record));
  if (local_times != nullptr) local_times->BeginRow(record);
  converter_.BeginRow(local_times);
  writer_->BeginRecord(out);
  began_row_ = true;
  if (by_position_) {
    RETURN_IF_ERROR(WriteInOrder(*value));
  } else if (shape_.typed()) {
    RETURN_IF_ERROR(WriteByName(record, *value));
  }
  RETURN_IF_ERROR(WriteEnvelope(record));
  if (Rescued& rescued = converter_.rescued(); !rescued.empty())
    RETURN_IF_ERROR(converter_.Column(layout_.row.children.back(), Value::Field(rescued.Finish())));
  writer_->EndRecord();
  return Ok();
}

Status RowMaker::WriteInOrder(const Value& line) {
  const Value* spare =
      line.first_child() + std::min<std::size_t>(line.inside, layout_.body_columns);
  if (line.inside < layout_.body_columns ||
      std::any_of(spare, line.next(), [](const Value& field) { return !field.text.empty(); })) {
    const std::string_view key = event_->envelope().body().value_or(Body{}).encoding_key;
    const std::string advice =
        fmt::format("; check field_delimiter{}{}", key.empty() ? "" : " and ", key);
    return Fail(Code::kInvalidArgument, "the body: it has {} for {}{}",
                Counted(line.inside, "field"),
                Counted(static_cast<std::int64_t>(layout_.body_columns), "column"),
                line.inside == 1 ? advice : "");
  }
  for (std::size_t i = 0; i < layout_.body_columns; ++i)
    RETURN_IF_ERROR(converter_.Field(layout_.row.children[i], line.first_child() + i));
  return Ok();
}

Status RowMaker::FindFields(std::size_t record) {
  taken_.clear();
  claimed_.clear();
  fields_took_from_record_ = false;
  for (auto& [lookup, slot, kept_as_text] : fields_) {
    if (const Status found = lookup.Find(*share_.splitter, record); !found.ok())
      return Within("column " + slot->name, found);
    const bool as_string = slot->kind == Slot::Kind::kString;
    if (!lookup.within_record() && shape_.rescue_column.empty()) continue;
    fields_took_from_record_ |= lookup.within_record() && lookup.value() != nullptr;
    if (lookup.flaw(as_string) != nullptr) continue;  // so its parts are rescued
    lookup.AddTaken(taken_);
    if (!as_string && !lookup.joins() && lookup.within_record()) lookup.AddTaken(claimed_);
  }
  std::ranges::sort(taken_, std::less());
  std::ranges::sort(claimed_, std::less());
  converter_.SetTaken(taken_, claimed_, share_.splitter->documents().json());
  return Ok();
}

Status RowMaker::WriteFields() {
  for (auto& [lookup, slot, kept_as_text] : fields_) {
    const char* flaw = lookup.flaw(slot->kind == Slot::Kind::kString);
    RETURN_IF_ERROR(flaw != nullptr ? converter_.Flawed(*slot, flaw)
                                    : converter_.Field(*slot, lookup.value(), kept_as_text));
  }
  return Ok();
}

Status RowMaker::WriteByName(std::size_t record, const Value& value) {
  RETURN_IF_ERROR(FindFields(record));
  static constexpr Value kNoMembers{Value::Kind::kObject};
  ASSIGN_OR_RETURN(const Value* content, share_.splitter->documents().json().Unwrap(&value));
  // A path has taken all of a string, and so all of the JSON that it holds.
  const bool is_used_up =
      content != &value && std::ranges::binary_search(taken_, &value, std::less());
  if (is_used_up) taken_.insert(std::ranges::lower_bound(taken_, content, std::less()), content);
  converter_.SetTaken(taken_, claimed_, share_.splitter->documents().json());
  if (const Value* root = content->first_child();
      content->meaning == Value::Meaning::kRoot && root->container() &&
      !std::ranges::binary_search(taken_, content, std::less())) {
    const Slot* named = layout_.row.Find(root->key);
    if (named == nullptr || named->kind < Slot::Kind::kVariant) content = root;
  }
  const bool is_object = content->kind == Value::Kind::kObject;
  const bool could_fill =
      layout_.body_columns > 0 ||
      std::ranges::any_of(fields_, [](const Field& field) { return field.lookup.within_record(); });
  const bool may_be_empty =
      !could_fill || fields_took_from_record_ || has_body_column_ || !shape_.rescue_column.empty();
  if (!is_object && !may_be_empty) return FillsNoColumn(shape_, *content);
  if (!is_object) converter_.OnUnknown("@", value);
  ASSIGN_OR_RETURN(
      const std::size_t matched,
      converter_.Members(layout_.row, layout_.body_columns, is_object ? *content : kNoMembers));
  if (matched == 0 && !may_be_empty) return FillsNoColumn(shape_, *content);
  RETURN_IF_ERROR(WriteFields());
  if (shape_.splitting.records && !shape_.rescue_column.empty()) RescueSurroundings(record);
  return Ok();
}

// They go into the first row that they surround, so that they are not repeated in each.
void RowMaker::RescueSurroundings(std::size_t record) {
  std::optional<std::size_t> previous;
  for (std::size_t before = record; before > 0 && !previous; --before) {
    if (share_.fates[before - 1] == Fate::kRow) previous = before - 1;
  }
  VisitSurroundings(*share_.splitter, *shape_.splitting.records, record, previous,
                    [this](const std::string& path, const Value& around) {
                      const auto has_it = [&path](const std::string& other) {
                        return other.starts_with(path) &&
                               (other[path.size()] == '.' || other[path.size()] == '[');
                      };
                      if (std::ranges::none_of(records_of_tables_, has_it))
                        converter_.OnUnknown(path, around);
                    });
}

Status RowMaker::WriteEnvelope(std::size_t record) {
  if (shape_.envelope.empty()) return Ok();
  Envelope& envelope = event_->envelope();
  const std::optional<Body> body =
      has_body_column_ ? share_.splitter->BodyOf(record, record_text_) : envelope.body();
  // Refused before it is written, since its row would take several times its size in memory.
  if (has_body_column_ && body && std::ssize(body->bytes) > max_body_bytes_) {
    return Fail(Code::kOutOfRange, "its body is {}, more than the {} bytes that Zerobus takes",
                FormatBytes(std::ssize(body->bytes)), max_body_bytes_);
  }
  Facts facts(*origin_, event_->event(), envelope, body, static_cast<std::int64_t>(record));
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
  if (text != nullptr) return converter_.Column(slot, Value::Field(*text));
  const bool time = column.column.type.kind == Slot::Kind::kTimestamp;
  return converter_.Column(slot,
                           Value::Field(time ? FormatMicros(*number) : std::to_string(*number)));
}

}  // namespace forebay::rows
