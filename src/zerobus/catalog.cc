#include "zerobus/catalog.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/backoff.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/mutex.h"
#include "base/text.h"
#include "relay/delivery/attempts.h"
#include "relay/parts.h"
#include "zerobus/table_definition.h"
#include "zerobus/threads.h"

namespace forebay::zerobus {
namespace {

using Json = nlohmann::json;
using Columns = std::vector<config::Column>;

constexpr std::size_t kMaxCacheBytes = 16 << 20;

// If the tags cannot be read, it assumes what lets Zerobus judge the rows, so that no good one is
// refused: a column that the rows fill has no tag, and any other has.
bool IsRescueColumn(auth::Workspace& workspace, const config::Source& source,
                    const config::Column& column, const std::stop_token& stop) {
  if (column.type.kind != config::ColumnType::Kind::kVariant || !column.nullable ||
      column.unsupported || source.rows.record_type != config::RecordType::kJson)
    return false;
  const auto tags =
      workspace.Call(fmt::format("/api/2.1/unity-catalog/entity-tag-assignments/columns/{}.{}/tags",
                                 source.table, column.name),
                     "", stop);
  if (tags.ok()) return tags->find(R"("zerobus-rescue")") != std::string::npos;
  return !source.rows.takes_columns_from_table() &&
         FindColumn(DeclaredColumns(source.rows), column.name) == nullptr;
}

constexpr const char* kCachePrefix = "columns-";

std::filesystem::path CacheFile(const std::filesystem::path& folder, const config::Source& source) {
  return folder / (kCachePrefix + source.full_name() + ".json");
}

class Watcher final : public relay::Catalog {
 public:
  Watcher(std::filesystem::path folder, const config::Source& source, Health& health,
          relay::Uplink& uplink, std::function<void()> wake)
      : folder_(std::move(folder)),
        source_(source),
        part_(relay::ZerobusPart(source.name, source.route(), "columns for ")),
        health_(health),
        wake_(std::move(wake)),
        workspace_(source.target, ""),
        attempts_(uplink),
        backoff_(200ms, source.target.batching.max_retry_pause, RandomSeed()),
        task_(CatalogPool(source.target.workspace_url), [this] { return Look(); }) {
    task_.Wake();
  }

  ~Watcher() override { stop_.request_stop(); }

  View Latest() const override {
    const MutexLock lock(mutex_);
    View view = view_;
    // A look that waits behind other tables' is not overdue.
    if (view.looking_since && !asking_) view.looking_since = Now();
    return view;
  }

  void Refresh() override {
    const MutexLock lock(mutex_);
    if (view_.looking_since) return;
    view_.looking_since = Now();
    task_.Wake();
  }

 private:
  Result<std::vector<config::Column>> Ask() {
    {
      const MutexLock lock(mutex_);
      asking_ = true;
      if (view_.looking_since) view_.looking_since = Now();
    }
    Result<std::vector<config::Column>> columns;
    RETURN_IF_ERROR(attempts_.TryUpkeep([&] {
      columns = FetchColumns(workspace_, source_, stop_.get_token());
      workspace_.Disconnect();
      return columns.status();
    }));

    return columns;
  }

  Instant Look() {
    const bool shapes_rows = source_.rows.needs_table();
    const bool keeps_looking = source_.rows.takes_columns_from_table();
    if (!keeps_looking && !Latest().looking_since && !(shapes_rows && known_text_.empty()))
      return kNever;
    auto columns = Ask();
    if (stop_.stop_requested()) return kNever;
    const Status status = columns.status();
    if (!status.ok() && known_text_.empty()) {
      if (auto cached = CachedColumns(folder_, source_); cached.ok()) columns = *std::move(cached);
    }
    Result<Columns> latest = Latest().columns;
    if (columns.ok()) Adopt(*std::move(columns), latest);
    if (known_text_.empty()) latest = Within("the table's columns are not known yet", status);
    {
      const MutexLock lock(mutex_);
      view_ = {std::move(latest), status.ok(), Now()};
      asking_ = false;
    }
    wake_();
    if (!keeps_looking)
      return shapes_rows && known_text_.empty() ? Now() + backoff_.Next() : kNever;
    if (!status.ok()) {
      if (!known_text_.empty()) health_.Trouble(part_, Within("using those last seen", status));
      return Now() + backoff_.Next();
    }
    health_.Fine(part_);
    backoff_.Reset();
    return Now() + source_.rows.schema_refresh;
  }

  void Adopt(std::vector<config::Column> columns, Result<Columns>& latest) {
    const std::string text = WriteDefinition(source_.target.workspace_url, source_.table, columns);
    const std::filesystem::path file = CacheFile(folder_, source_);
    // A failure to cache matters only to a start without a network, and the next refresh tries
    // again.
    if (ReadFile(file, kMaxCacheBytes).value_or("") != text) ReplaceFile(file, text).IgnoreError();
    if (text == known_text_) return;
    if (!known_text_.empty())
      health_.Note(Level::kInfo, part_.name, source_.table + " has changed");
    known_text_ = text;
    latest = std::make_shared<const std::vector<config::Column>>(std::move(columns));
  }

  const std::filesystem::path folder_;
  const config::Source source_;
  const Part part_;
  Health& health_;
  const std::function<void()> wake_;
  auth::Workspace workspace_;
  relay::Attempts attempts_;
  Backoff backoff_;
  std::string known_text_;
  mutable Mutex mutex_;
  View view_ ABSL_GUARDED_BY(mutex_) = {.looking_since = Now()};
  bool asking_ ABSL_GUARDED_BY(mutex_) = false;
  std::stop_source stop_;
  Task task_;
};

}  // namespace

Result<std::string> FetchDefinition(auth::Workspace& workspace, const std::string& table,
                                    const std::stop_token& stop) {
  Result<std::string> reply = workspace.Call("/api/2.1/unity-catalog/tables/" + table, "", stop);
  const Code code = reply.status().code();
  if (code == Code::kNotFound || code == Code::kPermissionDenied) {
    return Fail(
        code,
        "table {} does not exist, or the service principal lacks USE CATALOG, USE SCHEMA or "
        "SELECT on it",
        table);
  }
  return reply;
}

Result<Columns> FetchColumns(auth::Workspace& workspace, const config::Source& source,
                             const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::string definition, FetchDefinition(workspace, source.table, stop));
  ASSIGN_OR_RETURN(Columns columns, ReadColumns(definition));
  for (config::Column& column : columns)
    column.rescue = IsRescueColumn(workspace, source, column, stop);
  return columns;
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

void RemoveOtherCachedColumns(const std::filesystem::path& log_folder,
                              const std::vector<const config::Source*>& in_use) {
  std::error_code error;
  for (std::filesystem::directory_iterator file(log_folder, error), end; !error && file != end;
       file.increment(error)) {
    const std::filesystem::path& path = file->path();
    const auto is_its_file = [&](const config::Source* to) {
      return CacheFile(log_folder, *to) == path;
    };
    if (path.filename().string().starts_with(kCachePrefix) && path.extension() == ".json" &&
        std::ranges::none_of(in_use, is_its_file))
      std::filesystem::remove(path, error);
  }
}

std::unique_ptr<relay::Catalog> WatchColumns(const std::filesystem::path& log_folder,
                                             const config::Source& source, Health& health,
                                             relay::Uplink& uplink, std::function<void()> wake) {
  return std::make_unique<Watcher>(log_folder, source, health, uplink, std::move(wake));
}

}  // namespace forebay::zerobus
