// Typed access to one table of the config. A mistake is noted and reading goes on, so that all of
// them can be reported at once. Keys and keywords ignore letter case. No message quotes a value.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "config/document.h"
#include "config/texts.h"
#include "config/variables.h"

namespace forebay::config {

using Mistakes = std::vector<std::pair<int, std::string>>;  // with their lines
enum class Drafts : std::uint8_t;

struct TagNames {
  std::vector<std::string> sorted;
  bool has_file = false;  // some are from a tags_file
};

// What the sections of one file share.
struct Reading {
  std::filesystem::path file;
  Variables variables;
  Mistakes mistakes;
  std::map<std::string, std::set<std::string>> defaults;  // see Config
  // A digest of each file that ReadFileContent has read, by the path of its key in lower case.
  std::map<std::string, std::uint64_t> files;
  std::vector<std::filesystem::path> named_files;  // all that Resolve has given
  std::map<std::string, TagNames> tag_names;       // by the path of their source
  const FileContents* copies = nullptr;  // ReadFileContent takes these in place of the files
  FileContents contents;  // what it has given, as far as that fits into kMostKeptFileBytes
  Drafts drafts{};
  Mistakes mistakes_in_drafts;  // if those are tolerated
  // If it is set, the file is for other machines. A variable that is not set here, or a file that
  // is not here, is then no mistake, and is noted in it.
  std::set<std::string>* left_to_gateways = nullptr;
};

struct Range {
  std::int64_t least;
  std::int64_t most;
};

class Section {
 public:
  // `path` is how the user would name the table, as in "sources.telemetry".
  Section(Reading& reading, const Node& table, std::string path)
      : reading_(&reading), table_(&table), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  const std::string& name() const { return table_->key; }
  // In the order written.
  const std::vector<Node>& members() const { return table_->children; }
  // Null if absent. Like every call that takes a key, it makes that key a valid one.
  const Node* Find(const std::string& key);
  bool Has(const std::string& key) { return Find(key) != nullptr; }

  // These leave `value` as it is when the key is absent or wrong.
  void Read(const std::string& key, std::string& value);
  void Read(const std::string& key, bool& value);
  void Read(const std::string& key, Range range, std::int64_t& value);
  void ReadMillis(const std::string& key, Range range, Duration& value);
  void ReadSeconds(const std::string& key, Range range, Duration& value);
  void ReadSize(const std::string& key, Range range, std::int64_t& value);
  // As in "36h".
  void ReadSpan(const std::string& key, Duration& value);
  // The absolute path of a readable file.
  void ReadFileName(const std::string& key, std::string& value);
  // What such a file holds.
  std::optional<std::string> ReadFileContent(const std::string& key);
  // `words` are in the order of the enumerators.
  template <typename Enum>
  void Read(const std::string& key, const std::vector<std::string>& words, Enum& value) {
    NoteDefault(key, words.at(static_cast<std::size_t>(value)));
    if (const auto index = Choose(key, words)) value = static_cast<Enum>(*index);
  }
  std::optional<std::size_t> Choose(const std::string& key, const std::vector<std::string>& words);

  // Nothing if it is absent, empty or wrong, all of which are mistakes.
  std::optional<std::string> Require(const std::string& key);
  // One string of this section, such as an array's item: expanded and trimmed.
  std::optional<std::string> Text(const Node& node);
  // From the environment or the .env; empty if it is not set.
  std::string Variable(const std::string& name) const;
  std::filesystem::path Resolve(const std::string& path) const;

  std::optional<Section> Table(const std::string& key);
  // Every member, each of which must be a table.
  std::vector<Section> Tables();

  // A source that lists its tags notes them, so that other keys can be checked against them.
  void NoteTagNames(TagNames tags);
  // Those of the source that this section lies in. Null if it has noted none.
  const TagNames* FindTagNames() const;

  // At the key's line if it is there, and otherwise at the section's.
  void Mistake(const std::string& key, std::string_view what);
  void Mistake(const Node& node, std::string_view what);
  // Runs `read`, whose keys are a draft: a command may help to write them, and so must run without.
  void ReadDraft(const std::function<void()>& read);
  // Call last: notes each key that nothing asked for, with the nearest that something did.
  void RefuseOtherKeys();

 private:
  std::optional<std::string> Text(const std::string& key);
  // True if the file is for other machines, which may have what is missing here.
  bool LeaveToGateways(std::string_view what);
  void NoteDefault(const std::string& key, const std::string& text);
  std::string PathOf(const std::string& key) const;

  Reading* reading_;
  const Node* table_;
  std::string path_;
  std::vector<std::string> valid_keys_;
};

}  // namespace forebay::config
