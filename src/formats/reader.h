// What a format does: it reads a body into documents, each of which is a tree of values.
// A format is one folder that fills in a config::Format, and one line in app/registry.cc.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "config/format.h"
#include "formats/value.h"

namespace forebay::formats {

class Reader;

// What a source has stored beside a body, because the body cannot be decoded alone.
struct Hints {
  // What an earlier message declared about one field. Empty and 0 for what is not known.
  struct Declared {
    std::string_view name;
    std::uint32_t type = 0;  // in the format's own numbering
  };

  std::string_view topic;
  std::vector<Declared> fields;  // in the order of the body
  bool splits_nested = false;    // a field inside another is a record too, and is among `fields`
  // For a packed body: the reader that knows its layout. It belongs to the envelope.
  Reader* records = nullptr;
  // The body was cut out of a file, so it has neither the file's top nor its header. This is the
  // file's head, as its Cutter found it; empty if it has none. Readers get it as UTF-8.
  std::optional<std::string_view> head;
  bool unfinished = false;  // the file ended in the middle of this line
};

// One event of a sample, after body_compression and charset.
struct Sampled {
  std::string body;
  std::string topic;
};
// What config::Format::recognise returns for a sample of another format.
inline Status OtherFormat() { return {Code::kNotFound, ""}; }

// For one thread. A failure quotes nothing of the event. All that it returns lasts until the next
// Read, unless its format is `one_at_a_time`: then a value lasts only until the next Get.
class Reader {
 public:
  virtual ~Reader() = default;

  // `body` has been unzipped and converted to UTF-8 as the config says, and must outlive the
  // documents. A failure makes the whole event bad. It is DataLoss if the bytes are not of this
  // format at all; the caller then names the keys that decode a body. It must fail rather than hold
  // more than kMaxValues.
  virtual Status Read(std::string_view body, const Hints& hints) = 0;

  // How many documents there are.
  virtual std::size_t size() const = 0;
  // A failure makes only this document bad.
  virtual Result<const Value*> Get(std::size_t document) = 0;
  // The document as it was written. Empty if the body has no such text.
  virtual std::string_view TextOf(std::size_t /*document*/) const { return {}; }
  // True if the body is one document and nothing else.
  virtual bool is_one_document() const { return false; }
  // The names of the fields, if the body has to begin with them. Otherwise null.
  virtual const std::vector<std::string>* header() const { return nullptr; }

  // How many values it holds, and about how much memory.
  virtual std::size_t values() const = 0;
  virtual std::size_t bytes() const = 0;
};

// For a format that is text: `body` without a byte order mark or trailing NULs. Fails if nothing is
// left.
Result<std::string_view> TrimmedText(std::string_view body);
// Why bytes that are not UTF-8 cannot be read.
Status NotUtf8();

// As in "line 2, column 7", for the byte at `offset`.
std::string LineAndColumn(std::string_view text, std::size_t offset);
// Takes the next line off `rest`, with its LF, CRLF or CR.
std::string_view TakePlainLine(std::string_view& rest);
// As config::Format::events_of_file, for a format that has an event on each line that is not blank.
std::vector<std::string_view> LinesOfFile(const config::FormatOptions& options,
                                          std::string_view file);

// Empties `items`, and frees their memory if one large event has left it large.
template <typename Item>
void Empty(std::vector<Item>& items) {
  constexpr std::size_t kMaxKept = 10'000;
  if (items.capacity() > kMaxKept) items = std::vector<Item>();
  items.clear();
}

template <typename Item>
std::size_t BytesOf(const std::vector<Item>& items) {
  return items.capacity() * sizeof(Item);
}

}  // namespace forebay::formats
