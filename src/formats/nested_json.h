// A string or a field of any format may hold JSON, which paths lead into.
#pragma once

#include <unordered_map>

#include "formats/kept_values.h"

namespace forebay::formats {

// True if `string` begins as an array, an object, or an object inside a JSON string.
bool HoldsJson(std::string_view string);

// Adds a string whose JSON is about to be read to `bytes`. Each level of nesting takes a copy, so
// it fails once there are too many of them.
Status CountNestedText(std::string_view string, std::size_t& bytes);

class NestedJson {
 public:
  // The array or object that a string holds as JSON. Any other value is returned as it is. It fails
  // for a new string once the event has kMaxValues, or as CountNestedText does.
  Result<const Value*> Unwrap(const Value* value) {
    if (value->kind != Value::Kind::kString && value->kind != Value::Kind::kField) return value;
    return Inside(value);
  }
  // What Unwrap has returned for a string. Null if it was not asked.
  const Value* Known(const Value* string) const {
    const auto known = inside_.find(string);
    return known == inside_.end() ? nullptr : known->second;
  }
  // Why Unwrap has failed since the last Clear, if it has.
  const Status& over_limit() const { return over_limit_; }
  // Call it when the strings have gone, since it knows them by their addresses. The next event has
  // `values` outside its strings.
  void Clear(std::size_t values = 0);
  std::size_t bytes() const { return reader_.bytes() + kept_.bytes(); }

 private:
  Result<const Value*> Inside(const Value* string);

  JsonReader reader_;
  KeptValues kept_;
  std::size_t values_ = 0;
  std::size_t text_bytes_ = 0;
  Status over_limit_;
  std::unordered_map<const Value*, const Value*> inside_;
};

}  // namespace forebay::formats
