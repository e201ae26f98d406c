// The values of one Arrow field, and of the fields inside it, while a batch is being built.
#pragma once

#include <string>
#include <vector>

#include "base/buffer.h"
#include "config/column_type.h"

namespace forebay::rows {

struct ArrowColumn {
  using Kind = config::ColumnType::Kind;

  // A map's one child is a struct of its keys and values. A variant's are its two binaries.
  explicit ArrowColumn(const config::Column& column);

  // Each of these adds one value.
  void AddBytes(std::string_view bytes);
  // The first `width` bytes of a little-endian number.
  void AddFixed(const void* number);
  // A container whose contents have been added to its children.
  void EndContainer();
  // NULL. A field that may not be NULL gets an empty value, which a NULL around it hides.
  void AddAbsent();

  // Keeps the first `count` values, and forgets any container that was begun.
  void Truncate(std::int64_t count);
  // About what its values take, uncompressed.
  std::size_t bytes() const;

  bool has_offsets() const { return width == 0 && kind != Kind::kStruct && kind != Kind::kVariant; }
  std::int64_t length() const { return static_cast<std::int64_t>(valid.size()); }

  std::string name;
  Kind kind;
  bool nullable;
  std::size_t width;  // of each value, if that is fixed; a boolean takes a byte until it is packed
  std::vector<ArrowColumn> children;

  Buffer valid;  // a byte for each value
  Buffer data;
  std::vector<std::int64_t> offsets = {0};  // into `data`, or into the child
};

}  // namespace forebay::rows
