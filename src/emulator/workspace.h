// A Databricks workspace: one service principal, its grants and tokens, tables and their rows.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/status.h"

namespace forebay::emulator {

struct Field {
  std::string name;
  std::string type;  // in lower case and without parameters: "bigint", "decimal", "struct"
  int precision = 0;
  int scale = 0;
  bool nullable = true;
  int length = 0;               // of a string that was declared as varchar
  bool rescue = false;          // tagged zerobus-rescue
  Instant rescues_from;         // when Zerobus begins to heed that tag
  std::vector<Field> children;  // fields, an element, or a key and a value
};

// The checked rows of one request.
struct Rows {
  std::int64_t count = 0;
  std::int64_t bytes = 0;
  std::vector<std::int64_t> enqueued_ms;
  std::string lines;  // JSON Lines; empty when rows are not kept
  std::vector<std::pair<std::string, std::int64_t>> positions;  // partition_id, sequence_number
};

struct Table {
  std::shared_ptr<const std::vector<Field>> columns;
  std::map<std::string, std::string> properties;
  std::ofstream file;
  std::map<std::string, std::int64_t> counters;
  std::map<std::string, std::vector<bool>> seen;  // by partition, then sequence number

  std::map<std::int64_t, std::int64_t> rows_by_latency_ms;  // from enqueued_time to the ack

  // Zerobus blocks a table for a while if too many of its streams fail.
  std::deque<Instant> recent_refusals;
  Instant blocked_until;

  void CountRefusal();
  std::int64_t LatencyMs(double quantile) const;
  // Rows become part of the table only now, as they are acknowledged.
  void Commit(const Rows& rows);
};

struct Token {
  std::string table;  // empty for a plain one
  Instant expires_at;
};

struct ZerobusFaults {
  bool outage = false;
  bool silence = false;       // requests are read, and never acknowledged
  bool keep_unacked = false;  // rows are stored on arrival, so a lost ack gives duplicates
  std::int64_t ack_delay_ms = 0;
  std::int64_t rotate_after_requests = 0;
  std::int64_t grace_ms = 5000;
  std::int64_t ack_at_most_rows = 0;  // an Arrow stream acknowledges so many, and is then rotated
  int rotate = 0;                     // each increase rotates the streams open at that moment
  std::string refuse_containing;      // rows with this text are refused, and echoed in the error
  int refuse_row_status = 3;          // the gRPC status of that error
  std::size_t refusal_bytes = 0;      // it is made this much longer
  int refuse_status = 0;              // a gRPC status for every new stream
  int refuse_number = 0;
  std::string only_table;  // if given, the faults spare every other table
};

// Of the Statement API.
struct Statement {
  std::string text;
  std::int64_t looks_until_done = 0;  // it is PENDING until then, as while a warehouse starts
  std::string state = "PENDING";
  std::string error;
  // Of a query, which someone else answers.
  std::map<std::string, std::string> parameters;
  std::vector<std::string> columns;
  std::vector<std::vector<std::optional<std::string>>> rows;

  bool is_query() const { return text.starts_with("SELECT"); }
};

struct VolumeFile {
  std::string content;
  std::int64_t modified_at_ms = 0;
};

struct Workspace {
  std::string id = "127";  // the first label of the Zerobus host
  std::filesystem::path folder;
  bool keep_rows = true;

  Mutex mutex;
  std::string client_id ABSL_GUARDED_BY(mutex) = "emulator-client";
  std::string client_secret ABSL_GUARDED_BY(mutex) = "emulator-SECRET-client";
  std::string lakebase_password ABSL_GUARDED_BY(mutex) =
      "emulator-SECRET-lakebase";  // what minting returns
  // A person's token, which may do everything. The service principal may use no warehouse.
  const std::string operator_token = "emulator-SECRET-operator";
  const std::string warehouse_id = "0123456789abcdef";
  std::int64_t warehouse_start_looks ABSL_GUARDED_BY(mutex) = 0;  // for the next statement
  std::string cancel_containing ABSL_GUARDED_BY(mutex);  // statements with this text are CANCELED
  std::map<std::string, Statement> statements ABSL_GUARDED_BY(mutex);
  bool holds_queries ABSL_GUARDED_BY(mutex) = false;  // otherwise they fail
  std::size_t rows_in_a_chunk ABSL_GUARDED_BY(mutex) = 1000;
  std::set<std::string> volumes ABSL_GUARDED_BY(mutex);
  // These two are by path, from /Volumes on. A folder outlives its files.
  std::map<std::string, VolumeFile> files ABSL_GUARDED_BY(mutex);
  std::set<std::string> folders ABSL_GUARDED_BY(mutex);
  std::size_t entries_in_a_page ABSL_GUARDED_BY(mutex) = 1000;
  bool first_page_is_empty ABSL_GUARDED_BY(mutex) = false;
  int files_status ABSL_GUARDED_BY(mutex) = 0;  // if set, the answer to every call of the Files API
  std::set<std::string> schemas ABSL_GUARDED_BY(mutex);
  std::map<std::string, std::string> views ABSL_GUARDED_BY(mutex);  // their tokens after AS
  bool secret_has_all_apis ABSL_GUARDED_BY(mutex) = true;
  std::int64_t token_lifetime_s ABSL_GUARDED_BY(mutex) = 3600;
  std::int64_t rescue_tag_delay_ms ABSL_GUARDED_BY(mutex) = 0;  // until a new tag applies
  int api_status ABSL_GUARDED_BY(mutex) = 0;      // if set, the answer to every API call
  int catalog_status ABSL_GUARDED_BY(mutex) = 0;  // the same, for table definitions only
  std::map<std::string, Table> tables ABSL_GUARDED_BY(mutex);
  std::set<std::string> grants ABSL_GUARDED_BY(mutex);  // "privilege on path"
  std::map<std::string, Token> tokens ABSL_GUARDED_BY(mutex);
  std::map<std::string, std::int64_t> counters ABSL_GUARDED_BY(mutex);
  ZerobusFaults faults ABSL_GUARDED_BY(mutex);
  std::function<void()> on_change = [] {};

  // Null unless `authorization` carries a token that is in date.
  const Token* Bearer(const std::string& authorization) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  bool MayWrite(const std::string& table) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
};

// Runs CREATE SCHEMA, CREATE VOLUME, CREATE TABLE, ALTER TABLE with ADD COLUMN, ALTER COLUMN or SET
// TBLPROPERTIES, GRANT and REVOKE. It keeps what CREATE VIEW and ALTER VIEW give it, and runs no
// query. A script may have many statements, and creates a table's schema too.
enum class SqlInput { kScript, kOneStatement };
Status RunSql(Workspace& workspace, const std::string& sql, SqlInput input = SqlInput::kScript)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex);

}  // namespace forebay::emulator
