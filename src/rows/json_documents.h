// Reads a body that holds one JSON value, or several on lines or joined end to end.
#pragma once

#include <memory_resource>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "rows/json_reader.h"

namespace forebay::rows {

// Its values last until the next Read or Clear. All of them together may number kMaxValues.
class JsonDocuments {
 public:
  struct Document {
    const Value* value = nullptr;  // null if `text` is not valid JSON
    std::string_view text;
  };

  // A string that holds JSON gives the documents inside it. A part that is not valid becomes one
  // document with no value, and reading goes on at the next line that begins one. It fails only at
  // a limit. `text` must outlive the documents.
  Status Read(std::string_view text);
  void Clear();
  const std::vector<Document>& documents() const { return documents_; }

  // The array or object that a string holds as JSON. Any other value is returned as it is.
  const Value* Unwrap(const Value* value) {
    return value->kind == Value::Kind::kString || value->kind == Value::Kind::kField ? Inside(value)
                                                                                     : value;
  }

 private:
  Status ReadPieces(std::string_view text, int wrappings);
  Status Add(const Value& value, std::string_view text, int wrappings);
  const Value* Inside(const Value* string);
  // Copies the value that `piece_` has read from `text`, so that the reader can be used again.
  const Value* Keep(const Value& value, std::string_view text);

  JsonReader whole_;
  JsonReader piece_;
  std::pmr::monotonic_buffer_resource kept_;
  std::size_t values_ = 0;
  std::vector<Document> documents_;
  std::unordered_map<const Value*, const Value*> inside_;
};

}  // namespace forebay::rows
