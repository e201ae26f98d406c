// Splits an event's body into records.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/row_shape.h"
#include "rows/body_decoder.h"
#include "rows/json_documents.h"
#include "rows/text_reader.h"

namespace forebay::rows {

// Failures quote nothing of the event. All that it returns lasts until the next Open.
class Splitter {
 public:
  // `field_names` are for text that has no header.
  explicit Splitter(config::Splitting keys, std::vector<std::string> field_names = {});

  // Splits the envelope's open event. A body that cannot be split is one bad record.
  void Open(Envelope& envelope);
  // Picks the records of the same documents again, by another path.
  void Pick(const std::optional<config::JsonPath>& records);

  std::size_t size() const { return records_.size(); }
  // Null for a raw body. A line of text lasts only until the next Get.
  Result<const Value*> Get(std::size_t record);
  // What a body column holds: the whole body if that is the one record, else the record's own text.
  // It lasts until the next call.
  std::optional<Body> BodyOf(std::size_t record);

  // What the record is inside: level 0 is its document, and level N is what the Nth wildcard of
  // `records` stood for. Null if there is none.
  const Value* Ancestor(std::size_t record, int level) const;
  // The record, if it has a value, and then all that it is inside, from the nearest on.
  void Lineage(std::size_t record, std::vector<const Value*>& values) const;

  JsonDocuments& json() { return json_; }
  // Rises with every Open.
  std::uint64_t opened() const { return opened_; }
  // The names of a line's fields.
  const std::vector<std::string>& field_names() const { return field_names_; }

 private:
  static constexpr std::uint32_t kNoNode = ~std::uint32_t{0};
  enum class Flaw : std::uint8_t { kNone, kWholeBody, kNotJson, kNoWrapper, kNameTwice };
  struct Node {
    const Value* value;
    std::uint32_t parent;
    int level;  // as for Ancestor; -1 for an array of documents
  };
  struct Record {
    const Value* value = nullptr;
    std::string_view text;  // as it was written, if that is known
    std::uint32_t node = kNoNode;
    Flaw flaw = Flaw::kNone;
  };

  Status Split(Envelope& envelope);
  void PickRecords(const std::optional<config::JsonPath>& records);
  Status SplitLines(std::string_view text);
  Status ReadHeader(std::string_view line);
  Result<const Value*> ReadLine(std::size_t record);
  std::uint32_t AddNode(const Value* value, std::uint32_t parent, int level);
  void PickFrom(const Value* at, std::span<const config::PathStep> steps, std::uint32_t node);

  const config::Splitting keys_;
  std::vector<std::string> field_names_;
  BodyDecoder decoder_;
  JsonDocuments json_;
  TextReader text_;

  std::uint64_t opened_ = 0;
  std::optional<Body> body_;  // decoded
  Status whole_body_;         // why it could not be split
  bool body_is_the_record_ = false;
  std::vector<Node> nodes_;
  std::vector<Record> records_;
  Result<const Value*> line_;  // the last that was read
  std::optional<std::size_t> line_of_;
  Buffer rendered_;
};

}  // namespace forebay::rows
