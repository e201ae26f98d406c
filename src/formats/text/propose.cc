#include "formats/text/propose.h"

#include <algorithm>

#include "base/text.h"
#include "formats/text/format.h"
#include "formats/text/text_reader.h"
#include "rows/propose/mapping_text.h"

namespace forebay::formats {
namespace {

using rows::SeenValues;

std::string ChooseDelimiter(const TextOptions& configured, std::string_view text) {
  if (configured.field_delimiter != ",") return configured.field_delimiter;
  const std::string_view line = Trim(text).substr(0, Trim(text).find_first_of("\r\n"));
  // A comma comes last, since it may be a decimal mark.
  for (const char* delimiter : {"\t", ";", "|"}) {
    if (TextReader(delimiter).Read(line, {}).value_or(nullptr) != nullptr &&
        line.find(delimiter) != std::string_view::npos)
      return delimiter;
  }
  return ",";
}

// A first line with no number, time or empty field is taken for a header.
bool HasHeader(const TextOptions& keys, const std::string& text) {
  const auto lines = TextFormat().make_reader(keys.ToOptions(), {});
  const bool several = lines->Read(text, {}).ok() && lines->size() > 1;
  const Value* first = several ? lines->Get(0).value_or(nullptr) : nullptr;
  return first != nullptr &&
         std::none_of(first->first_child(), first->next(), [](const Value& field) {
           return field.text.empty() || ParseNumber<double>(ReplaceAll(field.text, ",", ".")) ||
                  ParseTime(field.text, DateOrder::kDayFirst).ok();
         });
}

}  // namespace

Result<std::optional<std::string>> ProposeForText(const config::RowShape& shape,
                                                  const std::vector<std::string>& texts) {
  constexpr int kMostNumberedFields = 500;
  if (!BeginsAsText(texts.front())) return NotUtf8();
  const auto configured = TextOptions::From(shape.splitting.options);
  TextOptions keys{ChooseDelimiter(configured, texts.front())};
  keys.header = configured.header || HasHeader(keys, texts.front());
  std::vector<std::string> numbered;
  for (int i = 1; i <= kMostNumberedFields; ++i) numbered.push_back(fmt::format("field_{}", i));
  const auto lines = TextFormat().make_reader(keys.ToOptions(), numbered);
  NestedJson json;
  SeenValues seen;
  for (const std::string& text : texts) {
    if (!lines->Read(text, {}).ok()) continue;
    for (std::size_t i = 0; i < lines->size(); ++i) {
      json.Clear();
      if (const Value* line = lines->Get(i).value_or(nullptr)) seen.Add(*line, json);
    }
  }
  rows::MappingText mapping(shape, /*flatten=*/keys.header);
  mapping.Set("format", "text");
  if (keys.field_delimiter != ",") mapping.Set("field_delimiter", keys.field_delimiter);
  mapping.AddColumns(seen, {.from_record = true});
  return mapping.Finish() + (keys.header ? "header = true\n" : "");
}

}  // namespace forebay::formats
