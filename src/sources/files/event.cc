#include "sources/files/event.h"

#include "base/bytes.h"

namespace forebay::files {
namespace {

// These are stored.
constexpr std::uint64_t kIsExcerpt = 1;
constexpr std::uint64_t kUnzipped = 2;
constexpr std::uint64_t kUnfinished = 4;

class FileEnvelope final : public rows::Envelope {
 public:
  Status Open(std::string_view event) override {
    ASSIGN_OR_RETURN(event_, Decode(event));
    return Ok();
  }

  std::optional<rows::Body> body() const override {
    return rows::Body{.bytes = event_.body, .unzipped = event_.unzipped, .charset = event_.charset};
  }

  formats::Hints hints() const override {
    return {.head = event_.is_excerpt ? std::optional(event_.head) : std::nullopt,
            .unfinished = event_.unfinished};
  }

  Result<rows::Scalar> Get(const config::EnvelopeColumn& column) override {
    if (!column.group.empty()) return rows::Scalar();
    if (column.key == "run_id") return rows::TextOrNull(event_.run_id);
    if (column.key == "line_number" && event_.line > 0) return rows::Scalar(event_.line);
    if (column.key != "file_path") return rows::Scalar();
    if (IsUtf8(event_.path)) return rows::Scalar(event_.path);
    return rows::Scalar(escaped_path_ = Printable(event_.path));
  }

 private:
  FileEvent event_;
  std::string escaped_path_;
};

}  // namespace

// What the lines of a file share comes first, so that it compresses to one match.
std::string Encode(const FileEvent& event) {
  constexpr std::size_t kFraming = 32;
  std::string out;
  out.reserve(kFraming + event.run_id.size() + event.path.size() + event.head.size() +
              event.body.size());
  PutNumber((event.is_excerpt ? kIsExcerpt : 0) | (event.unzipped ? kUnzipped : 0) |
                (event.unfinished ? kUnfinished : 0),
            out);
  for (const std::string_view text : {event.run_id, event.path, event.charset, event.head})
    PutText(text, out);
  PutSigned(event.line, out);
  out += event.body;
  return out;
}

Result<FileEvent> Decode(std::string_view stored) {
  ByteReader reader(stored);
  const std::uint64_t flags = reader.Number();
  FileEvent event{reader.Text(),
                  reader.Text(),
                  reader.Text(),
                  reader.Text(),
                  (flags & kIsExcerpt) != 0,
                  (flags & kUnzipped) != 0,
                  (flags & kUnfinished) != 0,
                  reader.Signed()};
  event.body = reader.rest();
  if (!reader.ok()) return Invalid("the stored event is cut short");
  if (flags >= 2 * kUnfinished) return Invalid("a newer version of Forebay stored this event");
  return event;
}

std::unique_ptr<rows::Envelope> MakeEnvelope(const config::RowShape& /*shape*/) {
  return std::make_unique<FileEnvelope>();
}

}  // namespace forebay::files
