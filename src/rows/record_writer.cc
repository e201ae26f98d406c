#include "rows/record_writer.h"

namespace forebay::rows {

Slot::Slot(const config::Column& column, int number)
    : name(column.name),
      kind(column.type.kind),
      precision(column.type.precision),
      scale(column.type.scale),
      nullable(column.nullable),
      number(number),
      json_key(name.empty() ? "" : "\"" + name + "\":") {
  for (const config::Column& child : column.type.children) {
    children.emplace_back(child, static_cast<int>(children.size()) + 1);
  }
}

}  // namespace forebay::rows
