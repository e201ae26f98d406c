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

// A document needs no line break, so its end is not looked at.
bool LacksLastLineBreak(const config::Source& source, Content& content, const Stamp& stamp) {
  const config::Format* format = source.rows.splitting.format;
  if (!source.as<Options>().tails() || content.zipped() ||
      (format != nullptr && format->has_nested_records))
    return false;
  return UnreadEnd::Of(content.file(), 0, stamp.size).value_or(UnreadEnd()).mid_line;
}

// Reads the start of the newest few.
void CheckFiles(const config::Source& source, Visit& visit, sources::Findings& findings) {
  constexpr std::size_t kMostTried = 20;
  RecordReader reader(source, "");
  bool has_warned = false;
  for (std::size_t i = 0; i < std::min(kMostTried, visit.wanted.size()); ++i) {
    const Entry& entry = *visit.wanted[i];
    const auto content = OpenContent(*visit.files, entry.place, entry.stamp);
    Progress progress;
    Batch unused;
    const Status read =
        content.ok() ? reader.Read(**content, {}, progress, unused).status() : content.status();
    if (read.ok() && !has_warned && LacksLastLineBreak(source, **content, entry.stamp)) {
      has_warned = true;
      findings.Warn(
          "file", "the last line of " + entry.place.path + " has no line break, and waits for one",
          R"(If the file is complete, use mode = "whole".)");
    }
    if (read.ok() || read.code() == Code::kNotFound) continue;
    findings.Expect("file", Within("cannot read " + entry.place.path, read), "",
                    read.code() == Code::kPermissionDenied ? "Let the relay's user read it." : "");
    return;
  }
}

// Returns the folder that the sandbox must allow. A file can be moved only within one mount, and
// each line of the sandbox makes a mount, so one line must allow both folders.
std::string CheckMoveFolder(FileSystem& files, const std::string& root, const std::string& target,
                            sources::Findings& findings) {
  std::string existing = target;
  while (existing.size() > 1 && !files.RealFolder(existing).ok())
    existing = FolderOf(existing.substr(0, existing.size() - 1));
  const FoundEach both = files.StatPaths({root, existing}).value_or(FoundEach(2));
  const std::string fix = "Choose a move_to in or beside " + root;
  if (both[0] && both[1] && both[0]->stamp.device != both[1]->stamp.device) {
    findings.Fail("after_read", target + " is on another file system than " + root, fix);
    return root;
  }
  const std::string real_target =
      files.RealFolder(existing).value_or(existing) + target.substr(existing.size());
  std::string common = root;
  while (!real_target.starts_with(common)) common = FolderOf(common.substr(0, common.size() - 1));
  if (common != "/") return common;
  findings.Warn("after_read",
                "the service's sandbox cannot move files to " + target +
                    ", which shares no folder with " + root,
                fix);
  return root;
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
  if (options.after_read == AfterRead::kMove)
    folder = CheckMoveFolder(*visit.files, folder, options.MoveFolder(root), findings);
  CheckSandbox(source, folder, writes, findings);
}

// The start of the file, in whole lines and in UTF-8 if it has a byte order mark.
Result<std::string> StartOf(FileSystem& files, const Entry& entry, bool tails) {
  constexpr std::size_t kEnough = 1 << 20;
  ASSIGN_OR_RETURN(const auto content, OpenContent(files, entry.place, entry.stamp));
  ASSIGN_OR_RETURN(std::string_view bytes, content->Read(0, kEnough));
  const bool may_be_document = bytes.ends_with('}') || bytes.ends_with(']') || bytes.ends_with('>');
  const bool is_cut = bytes.size() == kEnough || (tails && !content->zipped() && !may_be_document);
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
