#include "rows/propose/mapping_sample.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json/json_documents.h"
#include "formats/text/format.h"
#include "formats/text/text_reader.h"
#include "rows/propose/mapping_text.h"
#include "rows/route/body_decoder.h"

namespace forebay::rows {
namespace {

using config::JsonPath;
using Step = config::PathStep::Kind;

constexpr std::size_t kEnoughBytes = 4 << 20;

class BareBody final : public Envelope {
 public:
  explicit BareBody(std::string_view bytes) : bytes_(bytes) {}
  Status Open(std::string_view /*event*/) override { return Ok(); }
  std::optional<Body> body() const override { return Body{bytes_}; }
  Result<Scalar> Get(const config::EnvelopeColumn& /*column*/) override { return Scalar(); }

 private:
  std::string_view bytes_;
};

// The array of objects inside `object` that has most of them. `path` leads to `object`.
struct List {
  const SeenValues* element = nullptr;
  JsonPath path;
};
void FindLongestList(const SeenValues& object, const JsonPath& path, List& longest) {
  for (const SeenValues& member : object.members) {
    JsonPath inside = path;
    inside.steps.push_back({Step::kName, member.name});
    if (member.only_objects()) FindLongestList(member, inside, longest);
    if (member.element.empty() || !member.element.front().only_objects() ||
        member.name != Printable(member.name))
      continue;
    inside.steps.push_back({Step::kEach});
    if (longest.element == nullptr || member.element.front().objects > longest.element->objects)
      longest = {&member.element.front(), inside};
  }
}

// Where `path` leads; null if no sample had that, or if it has an index.
const SeenValues* Follow(const SeenValues* at, std::span<const config::PathStep> steps) {
  for (const config::PathStep& step : steps) {
    const std::vector<SeenValues>& inside = step.kind == Step::kName ? at->members : at->element;
    const auto found = std::ranges::find(inside, step.name, &SeenValues::name);
    if (found == inside.end()) return nullptr;
    at = &*found;
  }
  return at;
}

// The path of the innermost list of objects, if there is any.
std::optional<JsonPath> FindRecords(const SeenValues& documents) {
  List list{&documents};
  if (documents.arrays > documents.objects && !documents.element.empty())
    list = {&documents.element.front(), {.steps = {{Step::kEach}}}};
  std::optional<JsonPath> records;
  while (true) {
    List inner;
    FindLongestList(*list.element, list.path, inner);
    if (inner.element == nullptr) return records;
    list = inner;
    records = list.path;
  }
}

std::optional<std::string> ProposeForJson(const config::RowShape& shape,
                                          const std::vector<std::string>& texts) {
  formats::JsonDocuments reader;
  formats::NestedJson json;
  SeenValues documents;
  SeenValues plain_records;  // as they are without `records`
  for (const std::string& text : texts) {
    if (!reader.Read(text, {}).ok()) continue;
    json.Clear(reader.values());
    for (std::size_t i = 0; i < reader.size(); ++i) {
      const Value* value = reader.Get(i).value_or(nullptr);
      if (value == nullptr || !value->container()) continue;
      documents.Add(*value, json);
      const bool is_array = value->kind == Value::Kind::kArray;
      for (const Value* record = is_array ? value->first_child() : value; record != value->next();
           record = record->next())
        plain_records.Add(*record, json);
    }
  }
  if (documents.objects + documents.arrays == 0) return std::nullopt;
  std::optional<JsonPath> records = shape.splitting.records;
  if (!records || Follow(&documents, records->steps) == nullptr) records = FindRecords(documents);
  MappingText mapping(shape);
  mapping.Set("format", "json");
  if (records) mapping.Set("records", FormatJsonPath(*records));
  const SeenValues* record = records ? Follow(&documents, records->steps) : &plain_records;
  mapping.AddColumns(*record, {.from_record = true});
  // What lies around the records: in the document, and in each list on the way to them.
  for (std::size_t length = 0; records && length < records->steps.size(); ++length) {
    if (length > 0 && records->steps[length - 1].kind != Step::kEach) continue;
    const JsonPath around{.steps = {records->steps.begin(),
                                    records->steps.begin() + static_cast<std::ptrdiff_t>(length)}};
    mapping.AddColumns(*Follow(&documents, around.steps), around, &*records);
  }
  return mapping.Finish();
}

std::string ChooseDelimiter(const formats::TextOptions& configured, std::string_view text) {
  if (configured.field_delimiter != ",") return configured.field_delimiter;
  const std::string_view line = Trim(text).substr(0, Trim(text).find_first_of("\r\n"));
  // A comma comes last, since it may be a decimal mark.
  for (const char* delimiter : {"\t", ";", "|"}) {
    if (formats::TextReader(delimiter).Read(line, {}).value_or(nullptr) != nullptr &&
        line.find(delimiter) != std::string_view::npos)
      return delimiter;
  }
  return ",";
}

// A first line with no number, time or empty field is taken for a header.
bool HasHeader(const formats::TextOptions& keys, const std::string& text) {
  const auto lines = formats::TextFormat().make_reader(keys.ToOptions(), {});
  const bool several = lines->Read(text, {}).ok() && lines->size() > 1;
  const Value* first = several ? lines->Get(0).value_or(nullptr) : nullptr;
  return first != nullptr &&
         std::none_of(first->first_child(), first->next(), [](const Value& field) {
           return field.text.empty() || ParseNumber<double>(ReplaceAll(field.text, ",", ".")) ||
                  ParseTime(field.text, DateOrder::kDayFirst).ok();
         });
}

std::string ProposeForText(const config::RowShape& shape, const std::vector<std::string>& texts) {
  constexpr int kMostNumberedFields = 500;
  const auto configured = formats::TextOptions::From(shape.splitting.options);
  formats::TextOptions keys{ChooseDelimiter(configured, texts.front())};
  keys.header = configured.header || HasHeader(keys, texts.front());
  std::vector<std::string> numbered;
  for (int i = 1; i <= kMostNumberedFields; ++i) numbered.push_back(fmt::format("field_{}", i));
  const auto lines = formats::TextFormat().make_reader(keys.ToOptions(), numbered);
  formats::NestedJson json;
  SeenValues seen;
  for (const std::string& text : texts) {
    if (!lines->Read(text, {}).ok()) continue;
    for (std::size_t i = 0; i < lines->size(); ++i) {
      json.Clear();
      if (const Value* line = lines->Get(i).value_or(nullptr)) seen.Add(*line, json);
    }
  }
  MappingText mapping(shape, /*flatten=*/keys.header);
  mapping.Set("format", "text");
  if (keys.field_delimiter != ",") mapping.Set("field_delimiter", keys.field_delimiter);
  mapping.AddColumns(seen, {.from_record = true});
  return mapping.Finish() + (keys.header ? "header = true\n" : "");
}

}  // namespace

bool MappingSample::full() const { return bytes_ >= kEnoughBytes; }

void MappingSample::AddBody(std::string_view body) {
  BareBody envelope(body);
  Add(envelope);
}

void MappingSample::AddEvent(const EventFormats& formats, const std::string& kind,
                             std::string_view event) {
  if (full() || !formats.contains(kind)) return;
  const std::unique_ptr<Envelope> envelope = formats.at(kind).envelope(shape_);
  const Status opened = envelope->Open(event);
  first_failure_.Update(opened);
  if (opened.ok()) Add(*envelope);
}

void MappingSample::Add(Envelope& envelope) {
  BodyDecoder decoder;
  Result<std::string_view> text =
      decoder.Decode(shape_.splitting, envelope.body().value_or(Body{}), envelope);
  if (text.ok()) text = formats::TrimmedText(*text);
  if (text.ok() && !(IsUtf8(*text) && formats::BeginsAsText(*text))) text = formats::NotUtf8();
  first_failure_.Update(text.status());
  if (text.ok()) bytes_ += texts_.emplace_back(*text).size();
}

Result<std::string> MappingSample::Propose() const {
  if (texts_.empty()) {
    RETURN_IF_ERROR(first_failure_);
    return Fail(Code::kNotFound,
                "the log has no event of this source; name a file, as in --sample events.json");
  }
  if (shape_.typed() && shape_.splitting.format->name == formats::TextFormat().name)
    return ProposeForText(shape_, texts_);
  if (auto proposal = ProposeForJson(shape_, texts_)) return *std::move(proposal);
  const std::string_view first = Trim(texts_.front());
  if (first.starts_with('{') || first.starts_with('['))
    return Invalid("the sample is not valid JSON");
  return ProposeForText(shape_, texts_);
}

}  // namespace forebay::rows
