// Picks the records out of an event's documents.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "rows/route/documents.h"

namespace forebay::rows {

// Failures quote nothing of the event. All that it returns lasts until the documents change.
class Splitter {
 public:
  // Both must outlive it. Several splitters may pick from the same documents.
  Splitter(Documents& documents, const std::optional<config::JsonPath>& records)
      : documents_(documents), path_(records) {}

  // Call it each time the documents have been read. A body that could not be read is one bad
  // record.
  void Pick();

  std::size_t size() const { return size_; }
  // Null for a raw body. It lasts as long as the value of its document does.
  Result<const Value*> Get(std::size_t record);
  // What a body column holds: the whole body if that is the one record, else the record's own text.
  // That may be written into `scratch`.
  std::optional<Body> BodyOf(std::size_t record, Buffer& scratch);

  // What the record is inside: level 0 is its document, and level N is what the Nth wildcard of
  // `records` stood for. Null if there is none.
  const Value* Ancestor(std::size_t record, int level) const;
  // Where the record stands among those that the last wildcard of `records` stood for.
  struct Place {
    std::size_t index = 0;
    std::size_t count = 0;
  };
  Place PlaceInList(std::size_t record) const;
  // The record, if it has a value, and then all that it is inside, from the nearest on.
  void Lineage(std::size_t record, std::vector<const Value*>& values) const;

  Documents& documents() { return documents_; }
  // It differs after every Pick, of any splitter.
  std::uint64_t serial() const { return serial_; }
  std::size_t bytes() const { return formats::BytesOf(nodes_) + formats::BytesOf(records_); }

 private:
  static constexpr std::uint32_t kNoNode = ~std::uint32_t{0};
  enum class Shape : std::uint8_t {
    kDocument,   // it is a whole document, which may be bad
    kElement,    // it is what the last wildcard stood for, or an element of an array of documents
    kMember,     // it lies further inside its node
    kNoWrapper,  // this and the next are bad
    kNameTwice,
  };
  struct Node {
    const Value* value;
    std::uint32_t parent;
    int level;            // as for Ancestor; -1 for an array of documents
    std::uint32_t index;  // among the items of its parent
    std::uint32_t first_record;
    std::uint32_t items = 0;  // that its own wildcard stood for
  };
  // An event may have a million of them.
  struct Record {
    const Value* value = nullptr;
    std::uint32_t index = 0;  // of the document that it is, or else of the node that it is inside
    Shape shape = Shape::kDocument;
  };

  // False if each document is one record, so that there is no list of them.
  bool listed() const { return !records_.empty(); }
  bool HasArrayOfDocuments() const;
  // Null if the record is bad or raw.
  const Value* UnlistedValue(std::size_t record) const;
  void PickFromDocument(std::uint32_t document);
  void PickFrom(const Value* at, std::span<const config::PathStep> steps, std::uint32_t node);
  std::uint32_t AddNode(const Value* value, std::uint32_t parent, int level);

  Documents& documents_;
  const std::optional<config::JsonPath>& path_;
  std::uint64_t serial_ = 0;
  std::size_t size_ = 0;
  std::vector<Node> nodes_;
  std::vector<Record> records_;
};

}  // namespace forebay::rows
