// Reads a body that holds one JSON value, or several on lines or joined end to end.
#pragma once

#include <string_view>
#include <vector>

#include "formats/kept_values.h"
#include "formats/reader.h"

namespace forebay::formats {

config::Format JsonFormat();

// A string that holds JSON gives the documents inside it. A part that is not valid becomes one bad
// document, and reading goes on at the next line that begins one.
class JsonDocuments final : public Reader {
 public:
  Status Read(std::string_view body, const Hints& hints) override;
  std::size_t size() const override { return documents_.size(); }
  Result<const Value*> Get(std::size_t document) override;
  std::string_view TextOf(std::size_t document) const override { return documents_[document].text; }
  bool is_one_document() const override { return documents_.size() == 1; }
  std::size_t values() const override { return values_; }
  std::size_t bytes() const override;

 private:
  struct Document {
    const Value* value = nullptr;  // null if `text` is not valid JSON
    std::string_view text;
  };

  // These fail only at a limit.
  Status ReadText(std::string_view text);
  Status ReadPieces(std::string_view text, int wrappings);
  Status Add(const Value& value, std::string_view text, int wrappings);
  std::string WhyInvalid(std::string_view text);

  JsonReader whole_;
  JsonReader piece_;
  KeptValues kept_;
  std::size_t values_ = 0;
  std::vector<Document> documents_;
};

}  // namespace forebay::formats
