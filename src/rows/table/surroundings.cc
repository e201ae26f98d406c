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

void VisitSurroundings(Splitter& splitter, const config::JsonPath& records, std::size_t record,
                       std::optional<std::size_t> previous, const OnSurrounding& visit) {
  const auto unless_visited = [&](int level) {
    const Value* ancestor = splitter.Ancestor(record, level);
    return previous && splitter.Ancestor(*previous, level) == ancestor ? nullptr : ancestor;
  };
  int level = 0;
  const Value* at = unless_visited(level);
  std::string path = "$";
  for (const config::PathStep& step : records.steps) {
    if (step.kind == config::PathStep::Kind::kEach) {
      at = unless_visited(++level);
      path += "[*]";
      continue;
    }
    if (at != nullptr) {
      const Value& from = *splitter.documents().json().Unwrap(at).value_or(at);
      at = TakeStep(from, step).value_or(nullptr);
      if (at != nullptr && at != &from) VisitAllBut(from, at, path, visit);
    }
    path += step.name.empty() ? fmt::format("[{}]", step.index) : "." + step.name;
  }
}

}  // namespace forebay::rows
