#include "rows/propose/mapping_sample.h"

#include <algorithm>

#include "base/text.h"
#include "config/readers.h"
#include "rows/propose/body_columns.h"
#include "rows/propose/recognise.h"
#include "rows/route/body_decoder.h"

namespace forebay::rows {
namespace {

constexpr std::size_t kEnoughBytes = 4 << 20;

// The key of `columns` that gives this column.
std::string KeyOf(const config::EnvelopeColumn& column, const config::SourceKind& kind) {
  for (const config::EnvelopeColumn& raw : kind.raw_columns) {
    if (raw.SameFact(column)) return raw.column.name;
  }
  if (column.fact == config::Fact::kRecordIndex) return "record_index";
  if (column.fact == config::Fact::kGatewayName) return "gateway_name";
  if (column.fact == config::Fact::kSequence) return "sequence_number";
  return column.group.empty() || column.named_loosely ? column.key
                                                      : column.group + "." + column.key;
}

std::string ColumnsLine(const std::vector<std::pair<std::string, std::string>>& columns,
                        const config::SourceKind& kind) {
  std::string text = "columns = { identity = true";
  for (const auto& [key, name] : columns) {
    const config::EnvelopeColumn usual =
        config::FindFact(kind, key).value_or(config::EnvelopeColumn());
    const bool renamed = usual.column.name != name;
    if (!renamed && usual.identity && usual.fact != config::Fact::kRecordIndex) continue;
    text += fmt::format(", {} = {}", IsWord(key) ? key : TomlString(key),
                        renamed ? TomlString(name) : "true");
  }
  return text + " }\n";
}

template <typename Rule>
void KeepOnlyForAll(config::ByColumn<Rule>& rules) {
  std::erase_if(rules, [](const auto& rule) { return !rule.first.empty(); });
}

}  // namespace

bool MappingSample::full() const { return bytes_ >= kEnoughBytes; }

Result<std::optional<formats::Sampled>> MappingSample::Decode(Envelope& envelope) const {
  BodyDecoder decoder;
  ASSIGN_OR_RETURN(const std::string_view body,
                   decoder.Decode(shape_.splitting, envelope.body().value_or(Body{}), envelope));
  if (Trim(WithoutBom(body)).empty()) return std::nullopt;
  formats::Sampled sampled{std::string(body), std::string(envelope.hints().topic)};
  // A line of a file is recognised below its header, and the header alone shows no value.
  if (const std::string_view stored = envelope.hints().head.value_or(""); !stored.empty()) {
    ASSIGN_OR_RETURN(const std::string_view head,
                     decoder.DecodeHead(shape_.splitting, stored, envelope));
    if (head == sampled.body) return std::nullopt;
    if (shape_.splitting.options.contains("header") || !shape_.typed())
      sampled.body = fmt::format("{}\n{}", head, sampled.body);
  }
  return sampled;
}

void MappingSample::AddFile(std::string_view file) {
  const std::unique_ptr<Envelope> envelope = MakeBareEnvelope(shape_);
  envelope->Open(file).IgnoreError();
  const Result<std::optional<formats::Sampled>> whole = Decode(*envelope);
  first_failure_.Update(whole.status());
  if (!whole.ok()) return;
  if (!*whole) return first_failure_.Update(Invalid("the sample is empty"));
  const Result<config::Splitting> splitting = Recognise(kind_, shape_.splitting, {**whole});
  first_failure_.Update(splitting.status());
  if (!splitting.ok()) return;
  shape_.splitting = *splitting;
  for (const std::string_view event : EventsOfFile(*splitting, file)) AddEvent("", event);
  if (events_.empty()) first_failure_.Update(Invalid("the sample has no event"));
}

void MappingSample::AddEvent(const std::string& kind, std::string_view event) {
  if (full() || (!kind.empty() && !formats_.contains(kind))) return;
  const std::unique_ptr<Envelope> envelope =
      (kind.empty() ? &MakeBareEnvelope : formats_.at(kind).envelope)(shape_);
  const Status opened = envelope->Open(event);
  Result<std::optional<formats::Sampled>> body = opened.ok() ? Decode(*envelope) : opened;
  first_failure_.Update(
      Within(fmt::format("event {} of the sample", events_.size() + 1), body.status()));
  if (!body.ok() || !*body) return;
  bytes_ += bodies_.emplace_back(**std::move(body)).body.size();
  events_.push_back({kind, std::string(event)});
  for (const config::SourceKind::OriginColumn& origin : kind_.origin_columns) {
    const Scalar value = envelope->Get(*config::FindFact(kind_, origin.key)).value_or(Scalar());
    if (!std::holds_alternative<std::monostate>(value)) seen_origin_keys_.insert(origin.key);
  }
}

std::vector<std::pair<std::string, std::string>> MappingSample::OriginColumns() const {
  std::vector<std::pair<std::string, std::string>> columns;
  const auto add = [&columns](const std::string& key, const std::string& name) {
    const auto is_there = [&key](const auto& column) { return column.first == key; };
    if (std::ranges::none_of(columns, is_there)) columns.emplace_back(key, name);
  };
  // What the config has chosen stays, but for the columns that every raw row has.
  for (const config::EnvelopeColumn& column : shape_.envelope) {
    const bool is_usual = std::ranges::any_of(kind_.raw_columns, [&](const auto& raw) {
      return raw.SameFact(column) && raw.column.name == column.column.name;
    });
    if (column.fact != config::Fact::kConstant && (was_typed_ || !is_usual))
      add(KeyOf(column, kind_), column.column.name);
  }
  for (const config::EnvelopeColumn& raw : kind_.raw_columns) {
    if (raw.identity) add(raw.column.name, raw.column.name);
  }
  add("record_index", "record_index");
  for (const auto& [key, name, only_if_seen] : kind_.origin_columns) {
    if (!only_if_seen || seen_origin_keys_.contains(key)) add(key, name);
  }
  add("ingested_at", "ingested_at");
  return columns;
}

// The keys that a proposal leaves as they are.
config::RowShape MappingSample::Inherited(const config::Splitting& splitting) const {
  config::RowShape base{.kind = shape_.kind,
                        .message_encoding = shape_.message_encoding,
                        .splitting = splitting,
                        .values = shape_.values};
  base.splitting.records.reset();
  KeepOnlyForAll(base.values.epoch_units);
  KeepOnlyForAll(base.values.time_formats);
  KeepOnlyForAll(base.values.null_values);
  return base;
}

Result<std::string> MappingSample::Propose() const {
  RETURN_IF_ERROR(first_failure_);
  if (events_.empty()) {
    return Fail(Code::kNotFound,
                "the log has no event of this source; name a file, as in --sample events.json");
  }
  // A file has been recognised as a whole.
  config::Splitting splitting = shape_.splitting;
  if (!events_.front().kind.empty()) {
    ASSIGN_OR_RETURN(splitting, Recognise(kind_, splitting, bodies_));
  }
  const config::RowShape base = Inherited(splitting);
  const auto origin_columns = OriginColumns();
  const std::string rescue_column = shape_.rescue_column.empty() ? "rescued" : shape_.rescue_column;
  std::vector<std::string> taken = {rescue_column};
  for (const auto& [key, name] : origin_columns) taken.push_back(name);
  for (const config::EnvelopeColumn& column : shape_.envelope) {
    if (column.fact == config::Fact::kConstant) taken.push_back(column.column.name);
  }

  // A mapping that has a rescue column is in use, and its table has those types.
  MappingText mapping(taken, base.values,
                      shape_.rescue_column.empty() ? std::vector<config::Column>() : shape_.schema);
  mapping.Set("format", splitting.format->name);
  for (const auto& [key, value] : splitting.options) {
    if (std::ranges::count(splitting.format->file_keys, key) == 0) mapping.Set(key, value);
  }
  if (!splitting.has_own_columns()) ProposeBodyColumns(splitting, base.values, bodies_, mapping);
  if (!splitting.has_own_columns() && mapping.empty()) return Invalid("the sample has no values");
  const std::string lasting_keys =
      ColumnsLine(origin_columns, kind_) +
      fmt::format(
          "rescue_column = \"{}\"    # keeps a new field, and a value that its column refuses\n"
          "on_bad_value = \"null\"\n",
          rescue_column);
  // Each round turns at least one column into one of strings, which take any value.
  while (true) {
    const std::string keys = mapping.Finish() + lasting_keys;
    ASSIGN_OR_RETURN(const config::RowShape shape, config::ParseRowShape(keys, kind_, base));
    ASSIGN_OR_RETURN(const Trial trial, TryMapping(formats_, shape, events_));
    bool changed = false;
    for (const std::string& column : trial.refused_values) changed |= mapping.KeepAsText(column);
    if (!changed) return trial.Describe() + keys;
  }
}

}  // namespace forebay::rows
