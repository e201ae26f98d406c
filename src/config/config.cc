#include "config/config.h"

#include <algorithm>

#include "base/text.h"
#include "config/readers.h"

namespace forebay::config {
namespace {

Wal ReadWal(Section& root) {
  Wal wal;
  std::optional<Section> section = root.Table("wal");
  if (!root.Has("wal")) root.Mistake("wal", "missing; add a [wal] section with a path");
  if (!section) return wal;
  wal.path = section->Resolve(section->Require("path").value_or(""));
  section->ReadSize("max_size", {16 << 20, std::int64_t{1} << 44}, wal.max_size);
  section->RefuseOtherKeys();
  return wal;
}

std::string ReadTable(Section& section) {
  const auto text = section.Require("table");
  if (!text) return "";
  // Unity Catalog keeps names in lower case, and SQL editors copy them with backticks.
  std::string table = Lower(ReplaceAll(*text, "`", ""));
  const auto parts = Split(table, '.');
  if (parts.size() != 3 || !IsWord(parts[0], "_-") || !IsWord(parts[1], "_-") ||
      !IsWord(parts[2])) {
    section.Mistake("table", "expected catalog.schema.table, in letters, digits and underscores");
  }
  return table;
}

Source ReadSource(Section& section, const Target& target) {
  Source source{.name = section.name(), .table = ReadTable(section), .target = target};
  if (!IsWord(source.name, "_-") || source.name.size() > 64) {
    section.Mistake("", "a source's name is 1 to 64 letters, digits, hyphens and underscores");
  }
  section.Read("on_bad_event", {"dead_letter", "stop"}, source.bad_events.action);
  section.Read("max_bad_in_a_row", {1, 1'000'000'000}, source.bad_events.max_in_a_row);
  if (!section.Has("type")) section.Mistake("type", "missing; it is one of: eventhubs");
  // With no type, there is no telling which other keys are valid.
  if (!section.Choose("type", {"eventhubs"})) return source;
  source.input = ReadEventHubs(section);
  source.rows.envelope = RawColumns(kEventHubsKind);
  section.RefuseOtherKeys();
  return source;
}

// Two such sources would share, and corrupt, one checkpoint.
bool ReadSamePartitions(const Source& a, const Source& b) {
  const auto* first = std::get_if<EventHubs>(&a.input);
  const auto* second = std::get_if<EventHubs>(&b.input);
  return first != nullptr && second != nullptr && !first->access.host.empty() &&
         first->access.host == second->access.host &&
         EqualIgnoringCase(first->access.hub, second->access.hub) &&
         EqualIgnoringCase(first->consumer_group, second->consumer_group);
}

std::vector<Section> SourceSections(Section& root) {
  std::optional<Section> sources = root.Table("sources");
  return sources ? sources->Tables() : std::vector<Section>();
}

Config ReadConfig(Section& root) {
  Config config{.wal = ReadWal(root)};
  Target target;
  if (auto section = root.Table("databricks")) target = ReadTarget(*section);
  if (!root.Has("databricks")) root.Mistake("databricks", "missing; add a [databricks] section");
  if (auto section = root.Table("lakebase")) config.lakebase = ReadLakebase(*section, target);

  for (Section& section : SourceSections(root)) {
    const Source source = ReadSource(section, target);
    for (const Source& other : config.sources) {
      if (!ReadSamePartitions(source, other)) continue;
      section.Mistake(
          "consumer_group",
          fmt::format("source {} reads this hub in this group; give each its own", other.name));
    }
    config.sources.push_back(source);
  }
  if (config.sources.empty()) root.Mistake("sources", "missing; add a [sources.NAME] section");
  root.RefuseOtherKeys();
  return config;
}

Status Report(Reading& reading, std::vector<std::string> lines) {
  std::ranges::stable_sort(reading.mistakes, {}, [](const auto& mistake) { return mistake.first; });
  for (const auto& [line, what] : reading.mistakes) {
    lines.push_back(Printable(fmt::format("{}:{}: {}", reading.file.string(), line, what)));
  }
  return lines.empty() ? Ok() : Fail(Code::kInvalidArgument, "{}", Join(lines, "\n"));
}

}  // namespace

Result<Config> Load(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Node document, ReadDocument(file));
  Reading reading{file, Variables(file.parent_path())};
  Section root(reading, document, "");
  Config config = ReadConfig(root);
  RETURN_IF_ERROR(Report(reading, reading.variables.mistakes()));
  return config;
}

Result<Outline> LoadOutline(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Node document, ReadDocument(file));
  Reading reading{file, Variables(file.parent_path())};
  Section root(reading, document, "");
  Outline outline{.wal = ReadWal(root)};
  for (const Section& section : SourceSections(root)) outline.sources.push_back(section.name());
  RETURN_IF_ERROR(Report(reading, {}));
  return outline;
}

}  // namespace forebay::config
