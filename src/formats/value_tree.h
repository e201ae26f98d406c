// For a format that decodes values one by one, and has no text of them to point into.
#pragma once

#include <cstdint>
#include <vector>

#include "formats/kept_values.h"
#include "formats/value.h"

namespace forebay::formats {

// The documents of one event. Each value is given its depth, and a document's is 0.
class ValueTree {
 public:
  void Clear();

  // Adds a null, which the caller may then change. A pointer lasts until the next Add. After a
  // failure, which means that the event is over a limit, nothing but Clear may be called.
  Result<Value*> Add(std::size_t depth, std::string_view key);
  // Call it once, after the last Add.
  void Finish();

  // These copy what they are given.
  std::string_view Keep(std::string_view text) { return kept_.Copy(text); }
  Status SetText(Value& value, std::string_view text);  // fails unless that is UTF-8
  void SetBytes(Value& value, std::string_view bytes);
  void SetDigits(Value& value, std::string_view digits);
  void SetInteger(Value& value, std::int64_t number);
  void SetReal(Value& value, double number);
  void SetReal(Value& value, float number);
  // A time outside the years 1 to 9999 becomes a string that no column of times takes.
  void SetTime(Value& value, std::int64_t seconds, std::int64_t nanos, bool is_utc = true);
  static void SetBoolean(Value& value, bool truth);

  std::size_t size() const { return documents_.size(); }
  const Value* Get(std::size_t document) const { return &values_[documents_[document]]; }
  std::size_t values() const { return values_.size(); }
  std::size_t bytes() const;

 private:
  void CloseDownTo(std::size_t depth);
  template <typename Real>
  void SetAnyReal(Value& value, Real number);

  std::vector<Value> values_;
  std::vector<std::uint32_t> documents_;
  std::vector<std::uint32_t> open_;  // by depth, the value that later ones may be inside
  KeptValues kept_;
  std::size_t key_bytes_ = 0;
};

}  // namespace forebay::formats
