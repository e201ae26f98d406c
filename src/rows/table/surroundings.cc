#include "rows/table/surroundings.h"

#include "rows/route/path_walk.h"

namespace forebay::rows {
namespace {

// `next` may lie further inside than a member of `from`.
void VisitAllBut(const Value& from, const Value* next, const std::string& path,
                 const OnSurrounding& visit) {
  std::size_t index = 0;
  for (const Value* child = from.first_child(); child != from.next(); child = child->next()) {
    const std::string inside = from.kind == Value::Kind::kArray
                                   ? fmt::format("{}[{}]", path, index++)
                                   : fmt::format("{}.{}", path, child->key);
    if (next < child || next >= child->next()) {
      visit(inside, *child);
    } else if (next != child) {
      VisitAllBut(*child, next, inside, visit);
    }
  }
}

}  // namespace

std::string RescueKeyOf(std::span<const config::PathStep> steps) {
  std::string path = "$";
  for (const config::PathStep& step : steps) {
    if (step.kind == config::PathStep::Kind::kEach) {
      path += "[*]";
    } else {
      path += step.name.empty() ? fmt::format("[{}]", step.index) : "." + step.name;
    }
  }
  return path;
}

void VisitSurroundings(Splitter& splitter, const config::JsonPath& records, std::size_t record,
                       std::optional<std::size_t> previous, const OnSurrounding& visit) {
  const auto unless_visited = [&](int level) {
    const Value* ancestor = splitter.Ancestor(record, level);
    return previous && splitter.Ancestor(*previous, level) == ancestor ? nullptr : ancestor;
  };
  int level = 0;
  const Value* at = unless_visited(level);
  for (std::size_t i = 0; i < records.steps.size(); ++i) {
    if (records.steps[i].kind == config::PathStep::Kind::kEach) {
      at = unless_visited(++level);
    } else if (at != nullptr) {
      const Value& from = *splitter.documents().json().Unwrap(at).value_or(at);
      at = TakeStep(from, records.steps[i]).value_or(nullptr);
      if (at != nullptr && at != &from)
        VisitAllBut(from, at, RescueKeyOf(std::span(records.steps).first(i)), visit);
    }
  }
}

}  // namespace forebay::rows
