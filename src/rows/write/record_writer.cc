#include "rows/write/record_writer.h"

#include "base/text.h"

namespace forebay::rows {
namespace {

void Enumerate(Slot& slot, std::size_t& next) {
  slot.index = next++;
  for (Slot& child : slot.children) Enumerate(child, next);
}

}  // namespace

Slot::Slot(const config::Column& column, int number, std::string path)
    : name(column.name),
      path(std::move(path)),
      sql_type(column.type.children.empty() ? config::SqlType({.type = column.type}) : ""),
      kind(column.type.kind),
      precision(column.type.precision),
      scale(column.type.scale),
      nullable(column.nullable),
      number(number),
      json_key(name.empty() ? "" : "\"" + name + "\":") {
  for (const config::Column& child : column.type.children) {
    const std::string joint = child.name.empty() || this->path.empty() ? "" : ".";
    child_by_lower_name[Lower(child.name)] = children.size();
    // Protobuf repeats an array's own field for each element.
    children.emplace_back(child,
                          kind == Kind::kArray ? number : static_cast<int>(children.size()) + 1,
                          this->path + joint + child.name);
  }
}

Slot::Slot(const std::vector<config::Column>& columns)
    : Slot({.type = {.kind = Kind::kStruct, .children = columns}}, 0, "") {
  std::size_t next = 0;
  Enumerate(*this, next);
}

const Slot* Slot::Find(std::string_view field) const {
  const auto found = child_by_lower_name.find(Lower(field));
  return found == child_by_lower_name.end() ? nullptr : &children[found->second];
}

}  // namespace forebay::rows
