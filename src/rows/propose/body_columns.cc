#include "rows/propose/body_columns.h"

#include "rows/propose/find_records.h"
#include "rows/route/path_walk.h"

namespace forebay::rows {
namespace {

using config::JsonPath;
using config::PathStep;

class Surveyor {
 public:
  Surveyor(const config::Splitting& splitting, const config::ValueRules& rules,
           const std::vector<formats::Sampled>& sample)
      : sample_(sample), rules_(rules, "") {
    constexpr int kMostNumberedFields = 500;
    config::FieldNames names;
    for (int i = 1; i <= kMostNumberedFields; ++i)
      names.in_order.push_back(fmt::format("field_{}", i));
    reader_ = splitting.format->make_reader(splitting.options, names);
  }

  SeenValues At(std::span<const PathStep> steps) {
    SeenValues seen;
    ForEachDocument([&](const Value& document) {
      for (const Value* value : Follow(document, steps)) seen.Add(*value, json_, rules_);
    });
    return seen;
  }

  // Each document, but for an array each of its elements.
  SeenValues PlainRecords() {
    SeenValues seen;
    ForEachDocument([&](const Value& document) {
      if (document.kind != Value::Kind::kArray) return seen.Add(document, json_, rules_);
      ForEachItem(document, {}, [&](const Value& item) { seen.Add(item, json_, rules_); });
    });
    return seen;
  }

  bool EachDocumentHas(const JsonPath& path) {
    bool each = true;
    ForEachDocument([&](const Value& document) { each &= !Follow(document, path.steps).empty(); });
    return each;
  }

 private:
  // What cannot be read is left to the trial, which says why.
  template <typename Visit>
  void ForEachDocument(const Visit& visit) {
    for (const formats::Sampled& event : sample_) {
      if (!reader_->Read(event.body, {event.topic}).ok()) continue;
      for (std::size_t i = 0; i < reader_->size(); ++i) {
        json_.Clear();
        if (const Value* document = reader_->Get(i).value_or(nullptr)) visit(*document);
      }
    }
  }

  std::vector<const Value*> Follow(const Value& document, std::span<const PathStep> steps) {
    std::vector<const Value*> found;
    Walk(document, steps, json_, found).IgnoreError();
    return found;
  }

  const std::vector<formats::Sampled>& sample_;
  const ColumnRules rules_;
  std::unique_ptr<formats::Reader> reader_;
  formats::NestedJson json_;
};

JsonPath FirstSteps(const JsonPath& path, std::size_t count) {
  return {.steps = {path.steps.begin(), path.steps.begin() + static_cast<std::ptrdiff_t>(count)}};
}

void AddKeyColumns(Surveyor& surveyor, const JsonPath& records, MappingText& mapping) {
  for (std::size_t i = 0; i < records.steps.size(); ++i) {
    if (records.steps[i].kind != PathStep::Kind::kEach) continue;
    const SeenValues around = surveyor.At(FirstSteps(records, i).steps);
    if (around.members.empty() || (around.repeats && !records.steps[i].dotted)) continue;
    JsonPath path =
        i + 1 == records.steps.size() ? JsonPath{.from_record = true} : FirstSteps(records, i + 1);
    path.gives_key = true;
    const SeenValues keys = KeysOf(around);
    const bool are_times = keys.all_times() || keys.all_epochs();
    mapping.AddColumn(are_times ? keys : SeenValues(), path, are_times ? "time" : "key");
  }
}

void AddRecordColumns(Surveyor& surveyor, const Records& records, MappingText& mapping) {
  const JsonPath& path = records.path;
  mapping.Set("records", FormatJsonPath(path));
  AddKeyColumns(surveyor, path, mapping);
  if (records.partners.empty()) {
    mapping.AddColumns(surveyor.At(path.steps), {.from_record = true});
  } else {
    mapping.AddColumn(surveyor.At(path.steps), {.from_record = true}, path.steps.rbegin()[1].name);
  }
  for (const JsonPath& partner : records.partners) {
    JsonPath each = partner;
    each.steps.back().kind = PathStep::Kind::kEach;
    mapping.AddColumn(surveyor.At(each.steps), partner);
  }
  // What lies around the records: in the document, and in each list on the way to them.
  std::vector<JsonPath> elsewhere = records.partners;
  elsewhere.push_back(path);
  for (std::size_t length = 0; length < path.steps.size(); ++length) {
    if (length > 0 && path.steps[length - 1].kind != PathStep::Kind::kEach) continue;
    const JsonPath around = FirstSteps(path, length);
    mapping.AddColumns(surveyor.At(around.steps), around, elsewhere);
  }
}

// Some topics may have numbers, and others words. If some have objects, those get the columns.
void AddBareColumns(const SeenValues& seen, MappingText& mapping) {
  mapping.AlwaysWritePaths();
  if (seen.objects > 0) mapping.AddColumns(seen, {.from_record = true});
  SeenValues bare = seen;
  bare.objects = 0;
  if (bare.scalars + bare.arrays == 0 && seen.objects > 0) return;
  if (bare.doubles > 0 && (bare.doubles < bare.scalars + bare.arrays || seen.objects > 0)) {
    mapping.AddColumn({.scalars = 1, .doubles = 1}, {}, "number");
  } else if (seen.objects == 0) {
    return mapping.AddColumn(bare, {}, "value");
  }
  mapping.AddColumn({}, {}, "text");
}

}  // namespace

void ProposeBodyColumns(const config::Splitting& splitting, const config::ValueRules& rules,
                        const std::vector<formats::Sampled>& sample, MappingText& mapping) {
  Surveyor surveyor(splitting, rules, sample);
  if (splitting.format->has_bare_values) return AddBareColumns(surveyor.At({}), mapping);
  if (splitting.fills_by_position()) {
    std::vector<SeenValues> fields = surveyor.At({}).members;
    while (!fields.empty() && fields.back().places == 0) fields.pop_back();
    for (const SeenValues& field : fields)
      mapping.AddColumn(field, {/*from_record=*/true, {{PathStep::Kind::kName, field.name}}});
    return;
  }
  std::optional<Records> records;
  if (splitting.records && surveyor.EachDocumentHas(*splitting.records)) {
    records = Records{*splitting.records};
  } else if (splitting.format->has_nested_records) {
    records = FindRecords(std::bind_front(&Surveyor::At, &surveyor));
    if (records && !surveyor.EachDocumentHas(records->path)) records.reset();
  }
  if (records) return AddRecordColumns(surveyor, *records, mapping);
  const SeenValues plain = surveyor.PlainRecords();
  if (plain.scalars + plain.arrays > 0 || !plain.members.empty())
    mapping.AddColumns(plain, {.from_record = true});
}

}  // namespace forebay::rows
