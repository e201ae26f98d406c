#include "zerobus/catalog.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/backoff.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/mutex.h"
#include "base/text.h"
#include "base/worker.h"
#include "relay/parts.h"

namespace forebay::zerobus {
namespace {

using Json = nlohmann::json;
using Columns = std::vector<config::Column>;

constexpr std::size_t kMaxCacheBytes = 16 << 20;

Result<Columns> ReadColumns(const std::string& text) {
  std::multimap<int, config::Column> by_position;
  try {
    const Json table = Json::parse(text);
    for (const Json& entry : table.at("columns")) {
      const std::string name = entry.at("name");
      Result<config::Column> column =
          config::ParseColumnType(entry.at("type_text").get<std::string>());
      if (!column.ok() || !IsWord(name)) {
        return Fail(Code::kFailedPrecondition,
                    "column {} has a name or type that Zerobus does not take; give the source a "
                    "schema that leaves it out",
                    Printable(name));
      }
      column->name = name;
      column->nullable = entry.value("nullable", true);
      by_position.emplace(entry.value("position", 0), *std::move(column));
    }
  } catch (const Json::exception&) {
    by_position.clear();
  }
  if (by_position.empty()) return Fail(Code::kUnavailable, "the table's definition has no columns");
  Columns columns;
  for (auto& [position, column] : by_position) columns.push_back(std::move(column));
  return columns;
}

// In the form that ReadColumns takes.
std::string CacheText(const config::Source& source, const Columns& columns) {
  Json list = Json::array();
  for (const config::Column& column : columns) {
    list.push_back({{"name", column.name},
                    {"type_text", config::SqlType({.type = column.type})},
                    {"nullable", column.nullable}});
  }
  const Json cache = {
      {"workspace", source.target.workspace_url}, {"table", source.table}, {"columns", list}};
  return cache.dump() + "\n";
}

std::filesystem::path CacheFile(const std::filesystem::path& folder, const config::Source& source) {
  return folder / ("columns-" + source.name + ".json");
}

class Watcher final : public relay::Catalog {
 public:
  Watcher(std::filesystem::path folder, const config::Source& source, Health& health,
          std::function<void()> wake)
      : folder_(std::move(folder)),
        source_(source),
        part_(relay::ZerobusPart(source.name, "columns for ")),
        health_(health),
        wake_(std::move(wake)),
        workspace_(source.target, ""),
        backoff_(200ms, source.target.batching.max_retry_pause, RandomSeed()),
        worker_("catalog", signal_, [this] { return Look(); }) {}

  ~Watcher() override { stop_.request_stop(); }

  Result<Columns> Latest() const override {
    const MutexLock lock(mutex_);
    return latest_;
  }

 private:
  Instant Look() {
    auto columns = FetchColumns(workspace_, source_.table, stop_.get_token());
    if (stop_.stop_requested()) return kNever;
    const Status status = columns.status();
    if (!status.ok() && known_text_.empty()) {
      if (auto cached = CachedColumns(folder_, source_); cached.ok()) columns = *std::move(cached);
    }
    if (columns.ok()) {
      Adopt(*std::move(columns));
    } else if (known_text_.empty()) {
      const MutexLock lock(mutex_);
      latest_ = Within("the table's columns are not known yet", status);
    }
    wake_();
    if (!status.ok()) {
      if (!known_text_.empty()) health_.Trouble(part_, Within("using those last seen", status));
      return Now() + backoff_.Next();
    }
    health_.Fine(part_);
    backoff_.Reset();
    return Now() + source_.rows.schema_refresh;
  }

  void Adopt(std::vector<config::Column> columns) {
    const std::string text = CacheText(source_, columns);
    const std::filesystem::path file = CacheFile(folder_, source_);
    // A failure to cache matters only to a start without a network, and the next refresh tries
    // again.
    if (ReadFile(file, kMaxCacheBytes).value_or("") != text) ReplaceFile(file, text).IgnoreError();
    if (text == known_text_) return;
    if (!known_text_.empty())
      health_.Note(Level::kInfo, part_.name, source_.table + " has changed");
    known_text_ = text;
    const MutexLock lock(mutex_);
    latest_ = std::make_shared<const std::vector<config::Column>>(std::move(columns));
  }

  const std::filesystem::path folder_;
  const config::Source source_;
  const Part part_;
  Health& health_;
  const std::function<void()> wake_;
  auth::Workspace workspace_;
  Backoff backoff_;
  std::string known_text_;
  mutable Mutex mutex_;
  Result<Columns> latest_ ABSL_GUARDED_BY(mutex_) = Columns();
  std::stop_source stop_;
  Signal signal_;
  Worker worker_;
};

}  // namespace

Result<Columns> FetchColumns(auth::Workspace& workspace, const std::string& table,
                             const std::stop_token& stop) {
  const auto reply = workspace.Call("/api/2.1/unity-catalog/tables/" + table, "", stop);
  const Code code = reply.status().code();
  if (code == Code::kNotFound || code == Code::kPermissionDenied) {
    return Fail(
        code,
        "table {} does not exist, or the service principal lacks USE CATALOG, USE SCHEMA or "
        "SELECT on it",
        table);
  }
  if (!reply.ok()) return reply.status();
  return ReadColumns(*reply);
}

Result<Columns> CachedColumns(const std::filesystem::path& log_folder,
                              const config::Source& source) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(CacheFile(log_folder, source), kMaxCacheBytes));
  ASSIGN_OR_RETURN(Columns columns, ReadColumns(text));
  const Json cache = Json::parse(text);
  const std::string& workspace = source.target.workspace_url;
  if (cache.value("table", Json()) != source.table ||
      (!workspace.empty() && cache.value("workspace", Json()) != workspace)) {
    return Fail(Code::kNotFound, "those of another table");
  }
  return columns;
}

std::unique_ptr<relay::Catalog> WatchColumns(const std::filesystem::path& log_folder,
                                             const config::Source& source, Health& health,
                                             std::function<void()> wake) {
  return std::make_unique<Watcher>(log_folder, source, health, std::move(wake));
}

}  // namespace forebay::zerobus
