// A schema as libavro has parsed it, with the logical types that the library leaves out.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <memory_resource>
#include <vector>

#include "base/status.h"
#include "formats/value.h"

struct avro_obj_t;

namespace forebay::avro {

struct Type {
  enum class Logical : std::uint8_t { kNone, kDecimal, kDate, kTimeOfDay, kInstant, kLocalTime };

  avro_obj_t* schema = nullptr;  // never a link
  Logical logical = Logical::kNone;
  int scale = 0;  // of a decimal; or of a time, as 3 for milliseconds
  // A record's fields, a union's branches, or the one type inside an array or a map.
  std::vector<const Type*> children;
  std::vector<std::string_view> names;  // of a record's fields, or an enum's symbols
};

class Schema {
 public:
  // A failure quotes nothing, since a container's schema is a part of its event.
  static Result<std::unique_ptr<Schema>> Parse(std::string_view json);

  const Type& root() const { return types_.front(); }

 private:
  // `json` is where `schema` was written. It may be null.
  Result<const Type*> Add(avro_obj_t* schema, const formats::Value* json);
  Status AddChildren(Type& type, const formats::Value* json);

  std::pmr::monotonic_buffer_resource arena_;  // has all that the library has allocated
  std::deque<Type> types_;
  std::map<avro_obj_t*, const Type*> named_;
};

}  // namespace forebay::avro
