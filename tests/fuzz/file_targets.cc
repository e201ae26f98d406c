// What a source of files reads: the files themselves, their names, and what it has stored.
#include "app/registry.h"
#include "rows/table/preview.h"
#include "sources/files/event.h"
#include "sources/files/options.h"
#include "sources/files/rotated_name.h"
#include "sources/files/sandbox.h"
#include "sources/files/tracks.h"
#include "tests/fuzz/targets.h"

namespace forebay::testing {
namespace {

class FileInMemory final : public files::File {
 public:
  explicit FileInMemory(std::string_view bytes) : bytes_(bytes) {}

  Result<files::Stamp> Stat() override { return files::Stamp{.size = std::ssize(bytes_)}; }
  Result<std::string> Read(std::int64_t offset, std::size_t count) override {
    return std::string(bytes_.substr(std::min<std::size_t>(offset, bytes_.size()), count));
  }
  bool IsOpenForWriting() override { return false; }

 private:
  const std::string_view bytes_;
};

std::vector<config::Source> SourcesOfFiles() {
  const std::string schema = "schema = { id = 'string', level = 'double' }\n";
  std::string text = R"(wal.path = "log"
databricks = { workspace_url = "w", zerobus_endpoint = "z", client_id = "i", client_secret = "s" }
)";
  int count = 0;
  for (const std::string& keys : std::vector<std::string>{
           "", "mode = 'whole'", schema, schema + "format = 'xml'", schema + "format = 'influx'",
           schema + "format = 'text'\nheader = true", schema + "format = 'text'\nskip_lines = 2",
           schema + "format = 'text'\nheader = true\ncharset = 'shift_jis'\ncomment_prefix = '#'\n"
                    "skip_lines_after_header = 1"}) {
    text += fmt::format("[sources.s{}]\ntype = 'files'\ntable = 'c.s.t'\npaths = ['/*']\n{}\n",
                        count++, keys);
  }
  return config::Parse({"/forebay.toml", text, ""}, app::SourceKinds()).value().sources;
}

// It must come to an end, and what it has read must be recognised afterwards.
void ReadThrough(const config::Source& source, std::string_view bytes, bool ended,
                 files::Progress& progress) {
  using Outcome = files::RecordReader::Outcome;
  const auto content = files::Content::Open(std::make_unique<FileInMemory>(bytes)).value();
  const rows::RowPreview preview = rows::PreviewRows(app::EventFormats(), source.rows, {}).value();
  files::RecordReader reader(source, "run");
  for (Outcome outcome = Outcome::kMore;
       outcome == Outcome::kMore || outcome == Outcome::kTooLong;) {
    const std::int64_t before = progress.read.length;
    files::Batch batch;
    const Result<Outcome> read =
        reader.Read(*content, {.path = "/f", .ended = ended}, progress, batch);
    if (!read.ok() || content->zipped()) return;
    outcome = *read;
    FOREBAY_CHECK(outcome != Outcome::kOtherContent);
    FOREBAY_CHECK(outcome != Outcome::kMore || progress.read.length > before);
    for (const std::string& event : batch.events)
      preview({"s", "files"}, {0, event}, [](std::size_t /*record*/, const auto& /*row*/) {});
  }
  FOREBAY_CHECK(!ended || progress.read.length == std::ssize(bytes));
  FOREBAY_CHECK(progress.read.Begins(*content, files::Fingerprint::Care::kEveryByte).value());
}

}  // namespace

void FileRecords(std::string_view bytes) {
  static const std::vector<config::Source> sources = SourcesOfFiles();
  for (const config::Source& source : sources) {
    files::Progress progress;
    if (source.as<files::Options>().tails() && bytes.size() > 8)
      ReadThrough(source, bytes.substr(0, bytes.size() / 2), /*ended=*/false, progress);
    ReadThrough(source, bytes, /*ended=*/true, progress);
  }
}

void FileState(std::string_view bytes) {
  if (const auto event = files::Decode(bytes); event.ok())
    FOREBAY_CHECK(files::Decode(files::Encode(*event)).ok());
  if (const auto track = files::DecodeTrack(bytes); track.ok())
    FOREBAY_CHECK(files::DecodeTrack(files::Encode(*track)).ok());
  const std::string_view text = bytes.substr(0, 255);
  if (const auto pattern = files::Pattern::Parse(text, "/"); pattern.ok())
    pattern->MatchesPath(pattern->root() + "a/b.csv");
  for (const files::EarlierName& earlier : files::EarlierNames(text))
    FOREBAY_CHECK(earlier.name.size() < text.size());
  files::ObstacleInSandbox("/home/lab/", /*writes=*/true, std::string(bytes));
}

}  // namespace forebay::testing
