#include "lakebase/records.h"

namespace forebay::lakebase {
namespace {

const std::string kSelectCheckpoints = fmt::format(R"(
    SELECT c.partition_id, c.created_at_ms, c.resets, c.sequence_number,
           coalesce(c.vouches_after, c.sequence_number),
           CASE WHEN c.fingerprint_of = c.sequence_number THEN c.fingerprint END,
           CASE WHEN c.resets = 0 AND c.sequence_number = -1 THEN c.start_at_ms END
    FROM checkpoints c JOIN json_populate_record(NULL::checkpoints, $1) AS hub USING ({}))",
                                                   kHubColumns);

// Not now(), which is from before the wait for the lock.
constexpr const char* kSelectLeases = R"(
    WITH hub AS (SELECT * FROM json_populate_record(NULL::ownership, $1))
    SELECT 'now', '', '', (extract(epoch FROM statement_timestamp()) * 1000)::bigint, 0
    UNION ALL
    SELECT 'lease', o.partition_id, o.owner, o.epoch,
           (extract(epoch FROM o.expires_at - statement_timestamp()) * 1000)::bigint
    FROM ownership o JOIN hub USING (namespace, entity_name, consumer_group)
    UNION ALL
    SELECT 'member', r.relay, r.store_id, 0, 0
    FROM relays r JOIN hub USING (namespace, entity_name, consumer_group)
    WHERE r.expires_at > statement_timestamp())";

// Each item of $2 is [partition, owner, epoch, ms], and of $3 [relay, store_id, ms].
constexpr const char* kWriteLeases = R"(
    WITH hub AS (SELECT * FROM json_populate_record(NULL::ownership, $1)),
    gone AS (
      DELETE FROM relays r USING hub
      WHERE (r.namespace, r.entity_name, r.consumer_group) =
            (hub.namespace, hub.entity_name, hub.consumer_group)
        AND (r.expires_at < statement_timestamp() OR $4::jsonb ? r.relay)
        AND r.relay IS DISTINCT FROM $3::json->0->>0
    ), joined AS (
      INSERT INTO relays
      SELECT namespace, entity_name, consumer_group, m->>0, m->>1,
             statement_timestamp() + (m->>2)::bigint * interval '1 ms', $5::text
      FROM hub, json_array_elements($3::json) AS m
      ON CONFLICT ON CONSTRAINT relays_pkey DO UPDATE SET expires_at = excluded.expires_at
    )
    INSERT INTO ownership
    SELECT namespace, entity_name, consumer_group, l->>0, nullif(l->>1, ''), (l->>2)::bigint,
           statement_timestamp() + (l->>3)::bigint * interval '1 ms', $5::text
    FROM hub, json_array_elements($2::json) AS l
    ON CONFLICT ON CONSTRAINT ownership_pkey DO UPDATE
    SET owner = excluded.owner, epoch = excluded.epoch, expires_at = excluded.expires_at,
        gateway_name = excluded.gateway_name)";

}  // namespace

std::vector<relay::Checkpoint> ReadCheckpoints(const Query& query, const Json& hub) {
  std::vector<relay::Checkpoint> checkpoints;
  for (const auto& row : query(kSelectCheckpoints, {Dump(hub)})) {
    checkpoints.push_back({row[0],
                           {Number(row[1]), Number(row[2])},
                           Number(row[3]),
                           Number(row[4]),
                           ParseNumber<std::uint64_t>(row[5]).value_or(0),
                           ParseNumber(row[6])});
  }
  return checkpoints;
}

void ShareHub(const Query& query, const std::string& schema, const Json& hub,
              const std::string& gateway_name,
              const std::function<relay::LeaseChanges(const relay::HubRecords&)>& decide) {
  const std::string key = Dump(hub);
  query(kLock, {"forebay leases " + schema + key});
  relay::HubRecords records{.checkpoints = ReadCheckpoints(query, hub)};
  for (const auto& row : query(kSelectLeases, {key})) {
    if (row[0] == "now") records.now_ms = Number(row[3]);
    if (row[0] == "member") records.members.push_back({row[1], row[2]});
    if (row[0] != "lease") continue;
    records.leases.push_back(
        {row[1], row[2], Number(row[3]), std::chrono::milliseconds(Number(row[4]))});
  }
  const relay::LeaseChanges changes = decide(records);
  Json leases = Json::array();
  for (const relay::Lease& lease : changes.leases) {
    leases.push_back({lease.partition, lease.owner, lease.epoch, Millis(lease.left)});
  }
  Json members = Json::array();
  if (changes.member) {
    members.push_back(
        {changes.member->relay, changes.member->store_id, Millis(changes.member_for)});
  }
  query(kWriteLeases, {key, Dump(leases), Dump(members), Dump(changes.departed), gateway_name});
}

}  // namespace forebay::lakebase
