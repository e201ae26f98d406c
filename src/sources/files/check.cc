#include "sources/files/check.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "rows/propose/recognise.h"
#include "sources/files/comparing.h"
#include "sources/files/event.h"
#include "sources/files/local_file_system.h"
#include "sources/files/record_reader.h"
#include "sources/files/sandbox.h"

namespace forebay::files {
namespace {

// The files of `options` as they are now, the newest first.
struct Visit {
  Visit(const config::Source& source, const Options& options) {
    std::set<std::string> mounts;
    listing = Survey::Take(*files, options, {source.private_paths.get(), kMostFiles}, mounts);
    for (const Entry& entry : listing.entries) {
      if (entry.wanted) wanted.push_back(&entry);
    }
    std::ranges::sort(wanted, [](const Entry* a, const Entry* b) { return IsOlder(b, a); });
  }

  IoThread io{[](Duration waited) { return waited < sources::kCheckTimeout; }};
  const std::unique_ptr<FileSystem> files = MakeLocalFileSystem(io);
  Listing listing;
  std::vector<const Entry*> wanted;
};

std::string TextOfDropIns() {
  std::set<std::filesystem::path> in_order;
  std::error_code none;
  for (const auto& file : std::filesystem::directory_iterator(kDropInFolder, none)) {
    if (file.path().extension() == ".conf") in_order.insert(file.path());
  }
  std::string text;
  for (const std::filesystem::path& file : in_order)
    text += ReadFile(file, 1 << 20).value_or("") + "\n";
  return text;
}

void CheckSandbox(const config::Source& source, const std::string& folder, bool writes,
                  sources::Findings& findings) {
  const std::optional<Obstacle> obstacle = ObstacleInSandbox(folder, writes, TextOfDropIns());
  if (!obstacle) return;
  const std::string fix =
      "Run `systemctl edit forebay`, add these lines, and restart it:\n[Service]\n" +
      obstacle->lines;
  if (std::ranges::count(source.private_paths.get(), "/etc/forebay/forebay.toml") > 0)
    return findings.Fail("sandbox", "the service's sandbox " + obstacle->problem, fix);
  findings.Warn("sandbox", "if the relay runs as the service, its sandbox " + obstacle->problem,
                fix);
}

// Reads the start of the newest few.
void CheckFiles(const config::Source& source, Visit& visit, sources::Findings& findings) {
  constexpr std::size_t kMostTried = 20;
  RecordReader reader(source, "");
  for (std::size_t i = 0; i < std::min(kMostTried, visit.wanted.size()); ++i) {
    const Entry& entry = *visit.wanted[i];
    const auto content = OpenContent(*visit.files, entry.place, entry.stamp);
    Progress progress;
    Batch unused;
    const Status read =
        content.ok() ? reader.Read(**content, {}, progress, unused).status() : content.status();
    if (read.ok() || read.code() == Code::kNotFound) continue;
    findings.Expect("file", Within("cannot read " + entry.place.path, read), "",
                    read.code() == Code::kPermissionDenied ? "Let the relay's user read it." : "");
    return;
  }
}

void CheckPattern(const config::Source& source, const Pattern& pattern,
                  sources::Findings& findings) {
  Options options = source.as<Options>();
  options.patterns = {pattern};
  const bool writes = options.after_read != AfterRead::kKeep;
  Visit visit(source, options);
  const Listing& listing = visit.listing;
  if (!listing.trouble.ok()) {
    findings.Fail(
        "paths", Message(listing.trouble),
        "Check the path, that its share is mounted, and that the relay's user may read it.");
  } else if (visit.wanted.empty() && !writes) {
    findings.Warn("paths", "no file matches " + pattern.text(),
                  "Check the pattern, unless its files are still to come.");
  } else {
    findings.Pass("paths",
                  pattern.text() + " matches " + Counted(std::ssize(visit.wanted), "file"));
  }
  for (const std::string& link : listing.links)
    findings.Warn("link", link + " is a link, and is not followed", "Put its target in `paths`.");
  CheckFiles(source, visit, findings);

  const std::string& root = pattern.root();
  if (writes && listing.trouble.ok()) {
    findings.Expect(
        "after_read", Within("cannot change " + root, visit.files->MayChange({root, root.size()})),
        "this user may take files out of " + root, "Let the relay's user write in that folder.");
  }
  std::string folder = visit.files->RealFolder(root).value_or(root);
  if (options.after_read == AfterRead::kMove) {
    // A file can be moved only within one mount, so one line must allow both folders.
    const std::string target = options.MoveFolder(folder);
    while (!target.starts_with(folder)) folder = FolderOf(folder.substr(0, folder.size() - 1));
  }
  CheckSandbox(source, folder, writes, findings);
}

// The start of the file, in whole lines and in UTF-8 if it has a byte order mark.
Result<std::string> StartOf(FileSystem& files, const Entry& entry, bool tails) {
  constexpr std::size_t kEnough = 1 << 20;
  ASSIGN_OR_RETURN(const auto content, OpenContent(files, entry.place, entry.stamp));
  ASSIGN_OR_RETURN(std::string_view bytes, content->Read(0, kEnough));
  const bool is_cut = bytes.size() == kEnough || (tails && !content->zipped());
  const ByteOrderMark mark = MarkAtStart(bytes);
  bytes.remove_prefix(mark.bytes.size());
  ASSIGN_OR_RETURN(const Encoding encoding, Encoding::Of(std::string(mark.charset)));
  std::string scratch;
  const std::string_view text = encoding.ToText(bytes, scratch);
  return std::string(is_cut ? text.substr(0, text.find_last_of("\r\n") + 1) : text);
}

}  // namespace

void Check(const config::Source& source, const sources::LocalRelay& /*local*/,
           sources::Findings& findings) {
  for (const Pattern& pattern : source.as<Options>().patterns)
    CheckPattern(source, pattern, findings);
}

// The files that are there are the sample, so it waits only while there are none.
Result<sources::Heard> Overhear(const config::Source& source, Duration span) {
  constexpr std::size_t kMostSampled = 10;
  const auto& options = source.as<Options>();
  sources::Heard heard;
  for (const Instant end = Now() + span;; std::this_thread::sleep_for(250ms)) {
    const Visit visit(source, options);
    RETURN_IF_ERROR(visit.listing.trouble);
    for (std::size_t i = 0; i < std::min(kMostSampled, visit.wanted.size()); ++i) {
      const Entry& entry = *visit.wanted[i];
      ASSIGN_OR_RETURN(const std::string start, StartOf(*visit.files, entry, options.tails()));
      if (formats::IsBlank(start)) continue;
      ASSIGN_OR_RETURN(const config::Splitting keys,
                       rows::Recognise(*source.kind, source.rows.splitting, {{start}}));
      for (const std::string_view body : rows::EventsOfFile(keys, start))
        heard.Add(Encode(FileEvent{.path = entry.place.path, .unzipped = true, .body = body}));
    }
    if (!heard.events().empty() || Now() >= end) return heard;
  }
}

}  // namespace forebay::files
