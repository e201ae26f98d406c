#include "formats/json/propose.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "formats/json/json_documents.h"
#include "rows/propose/mapping_text.h"

namespace forebay::formats {
namespace {

using config::JsonPath;
using rows::SeenValues;
using Step = config::PathStep::Kind;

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

}  // namespace

Result<std::optional<std::string>> ProposeForJson(const config::RowShape& shape,
                                                  const std::vector<std::string>& texts) {
  JsonDocuments reader;
  NestedJson json;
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
  if (documents.objects + documents.arrays == 0) {
    const std::string_view first = Trim(texts.front());
    if (first.starts_with('{') || first.starts_with('['))
      return Invalid("the sample is not valid JSON");
    return std::nullopt;
  }
  std::optional<JsonPath> records = shape.splitting.records;
  if (!records || Follow(&documents, records->steps) == nullptr) records = FindRecords(documents);
  rows::MappingText mapping(shape);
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

}  // namespace forebay::formats
