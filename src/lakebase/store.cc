#include "lakebase/store.h"

#include <array>

#include "lakebase/records.h"
#include "relay/delivery/attempts.h"
#include "relay/ledger/causes.h"
#include "relay/parts.h"

namespace forebay::lakebase {
namespace {

// Migrations only ever add, so a relay can share a schema with newer ones.
constexpr std::array kMigrations = {
#include "sql/lakebase/001_checkpoints.sql.inc"
    ,
#include "sql/lakebase/002_ownership.sql.inc"
    ,
#include "sql/lakebase/003_logs.sql.inc"
    ,
#include "sql/lakebase/004_gateway_names.sql.inc"
    ,
#include "sql/lakebase/005_fingerprints.sql.inc"
};

const std::string kKeyColumns = kHubColumns + ", partition_id";

const std::string kInsertAbsent = fmt::format(R"(
  INSERT INTO checkpoints ({0}, created_at_ms, resets, sequence_number, vouches_after, gateway_name,
                           start_at_ms)
    SELECT {0}, created_at_ms, resets, sequence_number, sequence_number, gateway_name, start_at_ms
  FROM json_populate_recordset(NULL::checkpoints, $1)
  ON CONFLICT DO NOTHING)",
                                              kKeyColumns);

// Returns the index of each move that would leave a gap behind it. vouches_after marks the part of
// a move whose skips the store has been given.
const std::string kAdvance = fmt::format(R"(
  WITH moves AS (
    SELECT m.*, (item->>'start')::bigint AS start, item->>'index' AS index
    FROM json_array_elements($1) AS item, json_populate_record(NULL::checkpoints, item) AS m
  ), apart AS (
    SELECT m.index FROM moves m JOIN checkpoints c USING ({0})
    WHERE m.resets = c.resets AND (m.created_at_ms <> c.created_at_ms OR m.start > c.sequence_number)
  ), written AS (
    INSERT INTO checkpoints AS c ({0}, created_at_ms, resets, sequence_number, "offset",
                                  vouches_after, gateway_name, fingerprint, fingerprint_of)
      SELECT {0}, created_at_ms, resets, sequence_number, "offset", vouches_after, gateway_name,
             fingerprint, sequence_number
      FROM moves
    WHERE index NOT IN (SELECT index FROM apart) ORDER BY {0}
    ON CONFLICT ({0}) DO UPDATE
    SET created_at_ms = excluded.created_at_ms, resets = excluded.resets, updated_at = now(),
        sequence_number = excluded.sequence_number, "offset" = excluded."offset",
        gateway_name = excluded.gateway_name, start_at_ms = NULL,
        fingerprint = excluded.fingerprint, fingerprint_of = excluded.fingerprint_of,
          vouches_after = CASE
            WHEN excluded.resets = c.resets AND excluded.vouches_after <= c.sequence_number
            THEN coalesce(c.vouches_after, c.sequence_number) ELSE excluded.vouches_after END
    WHERE excluded.resets > c.resets
       OR (excluded.resets = c.resets AND excluded.created_at_ms = c.created_at_ms
           AND excluded.sequence_number > c.sequence_number)
  )
  SELECT index FROM apart)",
                                         kKeyColumns);

// A loss record grows as adjacent losses are merged into it, and is sent whole after a restore. So
// a loss replaces the rows of the same cause inside it, and yields to one around it. A dead letter
// that was retried and then lost has the same key as its loss, and becomes one.
const std::string kWriteSkips = fmt::format(
    R"(
  WITH new AS (
    SELECT DISTINCT ON ({0}, first_sequence, last_sequence) *
    FROM json_populate_recordset(NULL::skipped_ranges, $1)
    ORDER BY {0}, first_sequence, last_sequence, kind DESC
  ), replaced AS (
    DELETE FROM skipped_ranges s USING new n
    WHERE n.kind = 'loss' AND s.kind = 'loss' AND s.cause = n.cause AND {1}
      AND s.first_sequence BETWEEN n.first_sequence AND n.last_sequence
      AND s.last_sequence <= n.last_sequence
      AND s.last_sequence - s.first_sequence < n.last_sequence - n.first_sequence
  )
  INSERT INTO skipped_ranges AS s SELECT * FROM new n
  WHERE n.kind <> 'loss' OR n.last_sequence > coalesce((
    SELECT s.last_sequence FROM skipped_ranges s
    WHERE s.kind = 'loss' AND s.cause = n.cause AND s.first_sequence <= n.first_sequence AND {1}
    ORDER BY s.first_sequence DESC LIMIT 1), -1)
  ON CONFLICT ON CONSTRAINT skipped_ranges_pkey DO UPDATE
  SET kind = excluded.kind, cause = excluded.cause, recorded_at = excluded.recorded_at
  WHERE s.kind = 'dead_letter' AND excluded.kind = 'loss')",
    kKeyColumns + ", created_at_ms, resets",
    "(s.source_type, s.namespace, s.entity_name, s.consumer_group, s.store_id, s.partition_id, "
    "s.created_at_ms, s.resets) = (n.source_type, n.namespace, n.entity_name, n.consumer_group, "
    "n.store_id, n.partition_id, n.created_at_ms, n.resets)");

// Returns no row, and changes none, if the count is below $2.
constexpr const char* kCountWrite = R"(
  INSERT INTO logs SELECT $1, 1, $3
  WHERE $2::bigint <= coalesce((SELECT writes FROM logs WHERE store_id = $1), 0)
  ON CONFLICT (store_id) DO UPDATE SET writes = logs.writes + 1, gateway_name = $3, replaced_by = NULL
  RETURNING writes)";

// Only a log that has never written replaces others.
constexpr const char* kReplaceEarlierLogs = R"(
  UPDATE logs SET replaced_by = $1
  WHERE gateway_name = $2 AND replaced_by IS NULL
    AND NOT EXISTS (SELECT FROM logs WHERE store_id = $1))";

// For each source, the log that delivered last.
constexpr const char* kSelectEarlierLogs = R"(
  SELECT DISTINCT ON (source_type, namespace, entity_name, consumer_group)
         store_id, source_type, namespace, entity_name, consumer_group, partition_id,
         sequence_number, (extract(epoch FROM updated_at) * 1000000)::bigint
  FROM checkpoints JOIN logs USING (store_id) WHERE replaced_by = $1
  ORDER BY source_type, namespace, entity_name, consumer_group, updated_at DESC)";

const std::string kHasCheckpoint = fmt::format(R"(
  SELECT 1 FROM checkpoints c JOIN json_populate_record(NULL::checkpoints, $1) w USING ({})
  WHERE (c.resets, c.sequence_number) >= (w.resets, w.sequence_number))",
                                               kKeyColumns);

const std::string kSelectSkips = fmt::format(R"(
    SELECT s.first_sequence, s.last_sequence
    FROM skipped_ranges s JOIN json_populate_record(NULL::skipped_ranges, $1) AS wanted
      USING ({}, created_at_ms, resets)
    WHERE s.last_sequence >= wanted.first_sequence AND s.first_sequence <= wanted.last_sequence
    ORDER BY s.first_sequence LIMIT $2)",
                                             kKeyColumns);

// Sending everything again can give a merged loss together with the notices of its parts.
std::vector<storage::Skip> WithoutRepeats(const std::vector<storage::Skip>& skips) {
  std::vector<storage::Skip> kept;
  std::vector<storage::Skip> losses;
  for (const storage::Skip& skip : skips) (skip.dead_letter() ? kept : losses).push_back(skip);
  for (const storage::SkipPage& page : storage::PageLosses(std::move(losses)))
    kept.insert(kept.end(), page.begin(), page.end());
  return kept;
}

class Store final : public relay::CheckpointStore {
 public:
  Store(const config::Lakebase& options, std::string store_id, std::string gateway_name,
        std::set<std::string> replayable_kinds, Health& health, relay::Uplink& uplink,
        std::stop_token stop)
      : schema_(options.schema),
        store_id_(std::move(store_id)),
        gateway_name_(std::move(gateway_name)),
        replayable_kinds_(std::move(replayable_kinds)),
        database_(options, std::move(stop)),
        attempts_(uplink),
        silence_(health, relay::kLakebasePart, "it has not answered", waiting_since_) {}

  Result<std::vector<relay::Checkpoint>> Adopt(
      const std::vector<relay::StartProposal>& proposals) override {
    const Json hub = KeyOf(proposals.at(0).origin);
    std::vector<relay::Checkpoint> checkpoints;
    RETURN_IF_ERROR(Transact([&](const Query& query) {
      // Of two relays that start together, the second must see the first's choice.
      query(kLock, {"forebay start " + schema_});
      const bool is_new = ReadCheckpoints(query, hub).empty();
      Json rows = Json::array();
      for (const relay::StartProposal& proposal : proposals) {
        rows.push_back(KeyOf(proposal.origin));
        rows.back()["gateway_name"] = gateway_name_;
        rows.back()["sequence_number"] = is_new ? proposal.if_hub_is_new : proposal.otherwise;
        if (is_new && proposal.start_at_ms) rows.back()["start_at_ms"] = *proposal.start_at_ms;
      }
      query(kInsertAbsent, {Dump(rows)});
      checkpoints = ReadCheckpoints(query, hub);
    }));
    return checkpoints;
  }

  Result<relay::UpdateResult> Write(const relay::Update& update) override {
    const std::vector<relay::Move>& moves = update.moves;
    // One statement can change a row only once, so a partition's later lanes wait for later rounds.
    std::vector<Json> rounds;
    std::map<std::string, std::size_t> lanes_seen;
    Json skips = Json::array();
    for (std::size_t i = 0; i < moves.size(); ++i) {
      const relay::Move& move = moves[i];
      Json row = KeyOf(move.origin);
      const std::size_t round = lanes_seen[Dump(KeyOf(move.origin, /*generation=*/false))]++;
      row.update({{"index", i},
                  {"gateway_name", gateway_name_},
                  {"start", move.start},
                  {"sequence_number", move.through},
                  {"vouches_after", move.skips_after}});
      if (IsWord(move.label.offset, "-:._")) row["offset"] = move.label.offset;
      if (move.label.fingerprint != 0) row["fingerprint"] = std::to_string(move.label.fingerprint);
      rounds.resize(std::max(rounds.size(), round + 1));
      rounds[round].push_back(std::move(row));
    }
    for (const storage::Skip& skip : WithoutRepeats(update.skips)) skips.push_back(RowOf(skip));
    relay::UpdateResult result;
    RETURN_IF_ERROR(Transact([&](const Query& query) {
      std::vector<relay::EarlierLog> earlier_logs;
      if (!knows_earlier_logs_) earlier_logs = FindEarlierLogs(query);
      const Rows count =
          query(kCountWrite, {store_id_, std::to_string(update.writes_so_far), gateway_name_});
      result = {.rolled_back = count.empty() || !HasLastMove(query),
                .applied = std::vector(moves.size(), true),
                .earlier_logs = std::move(earlier_logs)};
      if (result.rolled_back) return;
      result.writes = Number(count[0][0]);
      if (!skips.empty()) query(kWriteSkips, {Dump(skips)});
      for (const Json& round : rounds) {
        for (const auto& row : query(kAdvance, {Dump(round)}))
          result.applied.at(Number(row[0])) = false;
      }
    }));
    knows_earlier_logs_ = true;
    if (result.rolled_back) last_move_.reset();
    for (std::size_t i = 0; i < moves.size() && !result.rolled_back; ++i) {
      if (result.applied[i] && (!last_move_ || moves[i].through > moves[i].skips_after))
        last_move_ = moves[i];
    }
    return result;
  }

  Status UpdateLeases(
      const storage::Origin& hub,
      const std::function<relay::LeaseChanges(const relay::HubRecords&)>& decide) override {
    return Transact(
        [&](const Query& query) { ShareHub(query, schema_, KeyOf(hub), gateway_name_, decide); });
  }

  Result<std::vector<storage::Range>> Skipped(const storage::Origin& origin, storage::Range range,
                                              std::size_t limit) override {
    Json wanted = KeyOf(origin);
    wanted.update({{"first_sequence", range.first}, {"last_sequence", range.last}});
    Rows rows;
    RETURN_IF_ERROR(Transact([&](const Query& query) {
      rows = query(kSelectSkips, {Dump(wanted), std::to_string(limit)});
    }));
    std::vector<storage::Range> skipped;
    skipped.reserve(rows.size());
    for (const auto& row : rows) skipped.push_back({Number(row[0]), Number(row[1])});
    return skipped;
  }

 private:
  Json KeyOf(const storage::Origin& origin, bool generation = true) const {
    const auto scope = [&](std::size_t i) {
      return i < origin.scope.size() ? Lower(origin.scope[i]) : "";
    };
    Json key = {{"source_type", origin.kind},
                {"namespace", scope(0)},
                {"entity_name", scope(1)},
                {"consumer_group", scope(2)},
                {"store_id", replayable_kinds_.contains(origin.kind) ? "" : store_id_},
                {"partition_id", origin.partition}};
    if (generation) {
      key["created_at_ms"] = origin.generation.created_at_ms;
      key["resets"] = origin.generation.resets;
    }
    return key;
  }

  Json RowOf(const storage::Skip& skip) const {
    Json row = KeyOf(skip.origin);
    row.update({{"first_sequence", skip.first},
                {"last_sequence", skip.last},
                {"gateway_name", gateway_name_},
                {"kind", skip.dead_letter() ? "dead_letter" : "loss"},
                {"cause", relay::DescribeCause(skip)},
                {"recorded_at", FormatMicros(skip.at_us)}});
    // Another box numbered these events, and this log may have used the same numbers for its own.
    if (skip.purpose == storage::Purpose::kImport && !replayable_kinds_.contains(skip.origin.kind))
      row["store_id"] = fmt::format("{}/import-{}", store_id_, skip.lane);
    return row;
  }

  std::vector<relay::EarlierLog> FindEarlierLogs(const Query& query) const {
    query(kReplaceEarlierLogs, {store_id_, gateway_name_});
    std::vector<relay::EarlierLog> logs;
    for (const auto& row : query(kSelectEarlierLogs, {store_id_})) {
      logs.push_back(
          {row[0], {"", row[1], {row[2], row[3], row[4]}, row[5]}, Number(row[6]), Number(row[7])});
    }
    return logs;
  }

  // The count of writes does not show it if only the table of checkpoints is restored.
  bool HasLastMove(const Query& query) const {
    if (!last_move_) return true;
    Json wanted = KeyOf(last_move_->origin);
    wanted["sequence_number"] = last_move_->through;
    return !query(kHasCheckpoint, {Dump(wanted)}).empty();
  }

  Status Transact(const std::function<void(const Query&)>& work) {
    const auto attempt = [&] {
      if (!database_.connected())
        RETURN_IF_ERROR(TransactWatched([this](const Query& query) { Migrate(query); }));
      return TransactWatched(work);
    };
    return attempts_.TryUpkeep([&] {
      // Lakebase routinely closes idle and old connections, so the first failure is retried at
      // once.
      const bool was_connected = database_.connected();
      waiting_since_ = Now();
      Status status = attempt();
      if (was_connected && !status.ok()) status = attempt();
      waiting_since_ = kNever;
      return status;
    });
  }

  // On a slow link a transaction takes long, so only the wait for each single answer counts.
  Status TransactWatched(const std::function<void(const Query&)>& work) {
    return database_.Transact([&](const Query& query) {
      waiting_since_ = Now();
      work([&](const std::string& sql, const std::vector<std::string>& parameters) {
        Rows rows = query(sql, parameters);
        waiting_since_ = Now();
        return rows;
      });
    });
  }

  // It looks before it creates: even CREATE IF NOT EXISTS needs rights that the role may lack.
  void Migrate(const Query& query) const {
    query(kLock, {"forebay migration " + schema_});
    if (query("SELECT 1 FROM pg_namespace WHERE nspname = $1", {schema_}).empty()) {
      query(fmt::format(R"(CREATE SCHEMA "{}")", schema_), {});
    }
    if (query("SELECT to_regclass('migrations')", {})[0][0].empty()) {
      query(
          "CREATE TABLE migrations (version int PRIMARY KEY, "
          "applied_at timestamptz NOT NULL DEFAULT now())",
          {});
    }
    const auto done = Number(query("SELECT max(version) FROM migrations", {})[0][0]);
    for (auto version = done + 1; version <= std::ssize(kMigrations); ++version) {
      query(kMigrations.at(version - 1), {});
      query("INSERT INTO migrations VALUES ($1)", {std::to_string(version)});
    }
  }

  const std::string schema_;
  const std::string store_id_;
  const std::string gateway_name_;
  const std::set<std::string> replayable_kinds_;
  Database database_;
  relay::Attempts attempts_;
  std::optional<relay::Move> last_move_;  // that changed its row
  bool knows_earlier_logs_ = false;
  std::atomic<Instant> waiting_since_ = kNever;
  const Health::Watch silence_;
};

}  // namespace

Result<std::string> MissingGrant(const config::Lakebase& options) {
  constexpr const char* kAsk = R"(
    SELECT CASE
      WHEN s.oid IS NULL AND NOT has_database_privilege(current_database(), 'CREATE')
        THEN format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user)
      WHEN NOT has_schema_privilege(s.oid, 'USAGE') OR EXISTS (
          SELECT FROM pg_class WHERE relnamespace = s.oid AND relkind = 'r'
            AND NOT (has_table_privilege(oid, 'INSERT') AND has_table_privilege(oid, 'UPDATE')))
        THEN format('GRANT ALL ON SCHEMA %1$I TO %2$I; GRANT ALL ON ALL TABLES IN SCHEMA %1$I TO %2$I;',
                    s.nspname, current_user)
      END
    FROM (SELECT) AS one LEFT JOIN pg_namespace s ON s.nspname = $1)";
  std::string sql;
  RETURN_IF_ERROR(Database(options, {}).Transact([&](const Query& query) {
    sql = query(kAsk, {options.schema})[0][0];
  }));
  return sql;
}

std::unique_ptr<relay::CheckpointStore> MakeStore(const config::Lakebase& options,
                                                  std::string store_id, std::string gateway_name,
                                                  std::set<std::string> replayable_kinds,
                                                  Health& health, relay::Uplink& uplink,
                                                  std::stop_token stop) {
  return std::make_unique<Store>(options, std::move(store_id), std::move(gateway_name),
                                 std::move(replayable_kinds), health, uplink, std::move(stop));
}

}  // namespace forebay::lakebase
