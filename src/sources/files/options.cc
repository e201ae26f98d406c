#include "sources/files/options.h"

#include <algorithm>

#include "base/text.h"
#include "sources/files/encoding.h"

namespace forebay::files {
namespace {

Mode ReadMode(config::Section& section) {
  Mode mode = Mode::kTail;
  section.Read("mode", {"tail", "whole"}, mode);
  return mode;
}

void ReadPaths(config::Section& section, Options& options) {
  const config::Node* node = section.Find("paths");
  if (node == nullptr) return section.Mistake("paths", R"(missing; as in ["/mnt/lab/*.csv"])");
  const bool list = node->kind == config::Node::Kind::kArray;
  if (list && node->children.empty()) section.Mistake(*node, "the list is empty");
  for (const config::Node& item : list ? node->children : std::vector{*node}) {
    const std::optional<std::string> text = section.Text(item);
    if (!text) continue;
    options.paths_as_written += *text + "\n";
    Result<Pattern> pattern = Pattern::Parse(*text, section.Resolve("."));
    if (!pattern.ok()) section.Mistake("paths", Message(pattern.status()));
    if (pattern.ok()) options.patterns.push_back(*std::move(pattern));
  }
}

void ReadAfterRead(config::Section& section, Options& options) {
  const config::Node* node = section.Find("after_read");
  if (node != nullptr && node->kind == config::Node::Kind::kTable) {
    std::optional<config::Section> move = section.Table("after_read");
    options.after_read = AfterRead::kMove;
    options.move_to = move->Require("move_to").value_or("done");
    move->RefuseOtherKeys();
  } else if (node != nullptr && Lower(node->text).starts_with("move")) {
    section.Mistake(*node, R"(name the folder, as in { move_to = "done" })");
  } else {
    section.Read("after_read", {"keep", "delete"}, options.after_read);
  }
  if (options.tails() && options.after_read != AfterRead::kKeep)
    section.Mistake("after_read",
                    R"(needs mode = "whole", since a file that is followed never ends)");
  const auto holds_a_root = [&](const Pattern& from) {
    return std::ranges::any_of(options.patterns, [&](const Pattern& other) {
      return other.root() == options.MoveFolder(from.root());
    });
  };
  if (options.after_read == AfterRead::kMove && std::ranges::any_of(options.patterns, holds_a_root))
    section.Mistake("after_read", "move_to is a folder of `paths`, so files would be read again");
}

}  // namespace

bool Options::Wants(std::string_view path) const {
  return std::ranges::any_of(patterns,
                             [path](const Pattern& one) { return one.MatchesPath(path); });
}

std::string Options::MoveFolder(const std::string& root) const {
  return (std::filesystem::path(root) / move_to / "").lexically_normal();
}

void ReadOptions(config::Section& section, const net::Route& /*route*/, config::Source& source) {
  Options options{.mode = ReadMode(section)};
  ReadPaths(section, options);
  ReadAfterRead(section, options);
  section.ReadMillis("poll_interval_ms", {10, 3'600'000}, options.poll_interval);
  section.ReadSeconds("settle_seconds", {1, 86'400}, options.settle);
  if (options.tails() && section.Has("settle_seconds"))
    section.Mistake("settle_seconds", R"(applies only to mode = "whole")");
  source.scope = {"", source.name};
  source.options = std::move(options);
}

void CheckShape(config::Section& section, config::RowShape& shape) {
  const config::Splitting& keys = shape.splitting;
  if (!Encoding::Of(keys.charset).ok())
    section.Mistake("charset", "the lines of a file in this charset cannot be found");
  const config::Node* mode = section.Find("mode");
  if (mode != nullptr && !EqualIgnoringCase(section.Text(*mode).value_or(""), "tail")) return;
  if (keys.format != nullptr && keys.format->make_cutter == nullptr)
    section.Mistake("format", R"(has no lines to follow, so it needs mode = "whole")");
  if (keys.compression == Compression::kDeflate)
    section.Mistake("body_compression", R"(deflate needs mode = "whole")");
}

bool RenewPrivatePaths(const config::Source& running, const config::Source& next) {
  running.private_paths.Rotate(next.private_paths.get());
  return true;
}

void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier) {
  const auto& mine = source.as<Options>();
  const auto& theirs = earlier.as<Options>();
  if (mine.after_read == AfterRead::kKeep && theirs.after_read == AfterRead::kKeep) return;
  // A pattern, taken as a name, is matched by any that is as wide or wider.
  const auto covers = [](const Options& wide, const Options& narrow) {
    return std::ranges::any_of(narrow.patterns, [&](const Pattern& one) {
      return wide.Wants(ReplaceAll(one.text(), "**/", ""));
    });
  };
  if (covers(mine, theirs) || covers(theirs, mine))
    section.Mistake("paths", fmt::format("source {} reads these files too, and one would take them "
                                         "from the other; use one source with routes",
                                         earlier.name));
}

}  // namespace forebay::files
