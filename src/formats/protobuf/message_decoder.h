#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formats/value_tree.h"

namespace google::protobuf {
class Descriptor;
class FieldDescriptor;
}  // namespace google::protobuf

namespace forebay::formats {

// Reads a message's fields with the library's stream, as its descriptor says. The library's
// DynamicMessage makes a row cost nearly four times what JSON does, and has no limit on memory.
class MessageDecoder {
 public:
  using Type = google::protobuf::Descriptor;
  using Field = google::protobuf::FieldDescriptor;

  explicit MessageDecoder(ValueTree& tree) : tree_(tree) {}

  // Adds the message as a document, whose names point into `type`. It is DataLoss if `bytes` are
  // not such a message.
  Status Add(const Type& type, std::string_view bytes);

 private:
  // One field, as it was sent.
  struct Sent {
    int index = 0;       // in its message's type; past the last if that has no such field
    bool suits = false;  // it came with the wire type of that field
    bool has_bytes = false;
    std::uint64_t number = 0;  // or with has_bytes, how many of the last of `whole` are its content
    std::string_view whole;    // from its tag on

    std::string_view bytes() const { return whole.substr(whole.size() - (has_bytes ? number : 0)); }
  };
  // Of `sent_`.
  struct Run {
    std::size_t first = 0;
    std::size_t end = 0;
  };

  // Appends the fields to `sent_`, in the order of their indexes.
  Result<Run> Scan(const Type& type, std::string_view bytes);
  // All that were sent of a single field, as one. Nothing if none of `run` is that field.
  std::optional<Sent> Merged(const Field& field, Run run);
  // False if a later field of its oneof has taken its place.
  bool IsChosen(const Field& field, const Sent& sent, Run message) const;

  // `value` is the last that was added to the tree, at `depth`.
  Status Set(const Field& field, const Sent& sent, Value& value, std::size_t depth);
  Status SetMessage(const Type& type, std::string_view bytes, Value& value, std::size_t depth);
  Status SetToField(const Field& field, Run message, Value& value, std::size_t depth);
  Status AddFields(const Type& type, Run message, std::size_t depth);
  Status AddSingle(const Field& field, Run own, Run message, std::size_t depth);
  Status AddRepeated(const Field& field, Run own, std::size_t depth);
  Status AddPacked(const Field& field, std::string_view bytes, std::size_t depth);
  Status AddEntry(const Type& type, std::string_view bytes, std::size_t depth);
  Status AddUnknown(std::string_view whole, std::size_t depth);

  ValueTree& tree_;
  std::vector<Sent> sent_;  // of each message that is being read
};

}  // namespace forebay::formats
