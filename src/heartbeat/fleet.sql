CREATE TABLE IF NOT EXISTS {table} (
  gateway_name STRING,
  reported_at TIMESTAMP,
  version STRING,
  log_id STRING,
  heartbeat_seconds BIGINT,
  verdict STRING,
  warnings STRING,
  source_name STRING,
  source_type STRING,
  state STRING,
  cause STRING,
  pending_events BIGINT,
  pending_bytes BIGINT,
  oldest_pending_at TIMESTAMP,
  seconds_until_full BIGINT,
  dead_letters BIGINT,
  lost_events BIGINT,
  received_events BIGINT,
  delivered_events BIGINT,
  filtered_events BIGINT,
  dead_lettered_events BIGINT,
  positions ARRAY<STRUCT<table_name: STRING, route: STRING, partition_id: STRING, lane: BIGINT,
    first_sequence: BIGINT, passed_through: BIGINT, received_through: BIGINT,
    passed_ahead: ARRAY<STRUCT<first_sequence: BIGINT, last_sequence: BIGINT>>,
    delivered: BIGINT, filtered: BIGINT, dead_lettered: BIGINT>>,
  losses ARRAY<STRUCT<partition_id: STRING, lane: BIGINT, first_sequence: BIGINT,
    last_sequence: BIGINT, events: BIGINT, cause: STRING, lost_at: TIMESTAMP>>,
  other_events BIGINT,
  dead_letter_reason STRING,
  gateway_groups STRING,
  config_version BIGINT,
  config_on_trial BOOLEAN,
  failed_config_version BIGINT
) USING DELTA;

{grants}

-- Each source of each gateway, as its newest heartbeat has it. One that a wrong clock has dated
-- in the future counts last.
CREATE OR REPLACE VIEW {table}_status AS
SELECT gateway_name, source_name, reported_at, version, verdict, warnings, state, cause,
  pending_events, oldest_pending_at, seconds_until_full, dead_letters, lost_events,
  coalesce(CAST(lost_events AS STRING), 'an unknown number') AS lost,
  abs(unix_timestamp() - unix_timestamp(reported_at)) > 3 * heartbeat_seconds + 60 AS silent,
  state = 'blocked' OR coalesce(oldest_pending_at < reported_at - INTERVAL 15 MINUTES
    AND state <> 'ok', false) AS stuck,
  coalesce(seconds_until_full < 86400, false) AS about_to_fill,
  dead_letter_reason, gateway_groups, config_version, config_on_trial, failed_config_version
FROM (
  SELECT *,
    rank() OVER (PARTITION BY gateway_name
      ORDER BY reported_at > current_timestamp() + INTERVAL 5 MINUTES, reported_at DESC) AS age,
    row_number() OVER (PARTITION BY gateway_name, source_name, reported_at ORDER BY state) AS copy
  FROM {table}
) AS ranked
WHERE age = 1 AND copy = 1;

-- The logs that each source of a gateway has had. A new disk has a new log.
CREATE OR REPLACE VIEW {table}_logs AS
SELECT gateway_name, source_name, log_id, min(reported_at) AS first_heard_at,
  row_number() OVER (PARTITION BY gateway_name, source_name
    ORDER BY min(reported_at), log_id) AS log_number,
  count(*) OVER (PARTITION BY gateway_name, source_name) AS logs
FROM {table}
GROUP BY gateway_name, source_name, log_id;

-- How far each table has come in each lane. A heartbeat has only the positions that changed. A
-- change of routes starts a lane's counts again, from a new first_sequence.
CREATE OR REPLACE VIEW {table}_positions AS
SELECT gateway_name, source_name, source_type, log_id, reported_at, position.*
FROM (
  SELECT gateway_name, source_name, source_type, log_id, reported_at, position,
    row_number() OVER (PARTITION BY log_id, position.lane, position.route, position.first_sequence
      ORDER BY position.received_through DESC, position.passed_through DESC,
        position.delivered DESC, position.dead_lettered IS NULL DESC, reported_at DESC) AS age
  FROM {table} LATERAL VIEW explode(positions) AS position
) AS ranked
WHERE age = 1;

-- Every range that a gateway has recorded as lost. A record that grows is reported again. `events`
-- is NULL where the number is unknown. A summary stands for older records, which may be here too.
CREATE OR REPLACE VIEW {table}_losses AS
SELECT gateway_name, source_name, log_id, loss.lane, loss.partition_id, loss.first_sequence,
  max(loss.last_sequence) AS last_sequence,
  CASE WHEN NOT bool_or(loss.cause RLIKE 'an unknown number|^the hub was re-created')
    THEN max(loss.events) END AS events,
  max_by(loss.cause, reported_at) AS cause, max(loss.lost_at) AS lost_at,
  loss.cause LIKE 'a summary of%' AS is_summary
FROM {table} LATERAL VIEW explode(losses) AS loss
GROUP BY ALL;

-- The events that have at least one row in each table. event_key tells apart two events that have
-- one sequence number. If other gateways have other sources, add a line for each here, and name it
-- in the list of the view _missing.
CREATE OR REPLACE VIEW {table}_arrived AS
SELECT '' AS source_name, '' AS table_name, '' AS gateway_name, '' AS partition_id,
  CAST(0 AS BIGINT) AS sequence_number, '' AS event_key WHERE false{arrivals};

-- A re-created hub or a new log uses sequence numbers again, and the old rows must not stand in for
-- new ones. So each row gets the count of such new starts before it. In a hub, a start is where
-- the numbers fall as time goes on. For other sources this only shows whether there was any.
CREATE OR REPLACE VIEW {table}_numbered AS
SELECT gateway_name, source_name, table_name, partition_id, sequence_number,
  count_if(starts_again) OVER (PARTITION BY gateway_name, source_name, table_name, partition_id
    ORDER BY event_key, sequence_number) AS numbering,
  count_if(starts_again) OVER in_partition AS new_starts,
  bool_or(copies > 1) OVER in_partition AS has_shared_numbers
FROM (
  SELECT *,
    sequence_number <= lag(sequence_number) OVER (
      PARTITION BY gateway_name, source_name, table_name, partition_id
      ORDER BY event_key, sequence_number) AS starts_again,
    count(*) OVER (
      PARTITION BY gateway_name, source_name, table_name, partition_id, sequence_number) AS copies
  FROM {table}_arrived
) AS ordered
WINDOW in_partition AS (PARTITION BY gateway_name, source_name, table_name, partition_id);

-- Each position, with what the other heartbeats say about its lane.
CREATE OR REPLACE VIEW {table}_lanes AS
WITH ends_of_hubs AS (
  SELECT gateway_name, source_name, partition_id, collect_list(struct(log_number, lane)) AS ends
  FROM {table}_losses JOIN {table}_logs USING (gateway_name, source_name, log_id)
  WHERE cause LIKE 'the hub was re-created%' GROUP BY ALL
),
lost_ranges AS (
  SELECT log_id, lane, collect_list(struct(low, high)) AS lost
  FROM (
    -- Records that have since been merged overlap.
    SELECT log_id, lane, last_sequence AS high,
      greatest(first_sequence, 1 + max(last_sequence) OVER (PARTITION BY log_id, lane
        ORDER BY first_sequence ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) AS low
    FROM {table}_losses WHERE NOT is_summary
  ) AS apart
  WHERE low <= high GROUP BY ALL
),
numbered AS (
  SELECT p.*, g.log_number, g.logs, coalesce(x.lost, array()) AS lost,
    size(filter(coalesce(h.ends, array()), e -> e.log_number < g.log_number
      OR e.log_number = g.log_number AND e.lane < p.lane)) AS numbering,
    size(coalesce(h.ends, array())) AS known_starts
  FROM {table}_positions p JOIN {table}_logs g USING (gateway_name, source_name, log_id)
    LEFT JOIN ends_of_hubs h USING (gateway_name, source_name, partition_id)
    LEFT JOIN lost_ranges x USING (log_id, lane)
),
followed AS (
  SELECT *,
    lead(struct(log_id, lane, first_sequence)) OVER (
      PARTITION BY gateway_name, source_name, route, partition_id, numbering
      ORDER BY log_number, lane, reported_at) AS successor,
    collect_list(struct(log_id, lane, first_sequence AS low, passed_through AS high))
      OVER same_numbers AS all_ranges,
    source_type NOT IN ({replayable}) AND (logs > 1 OR min(lane) OVER same_numbers
      < max(lane) OVER same_numbers) AS numbered_twice
  FROM numbered
  WINDOW same_numbers AS (PARTITION BY gateway_name, source_name, route, partition_id, numbering)
)
SELECT gateway_name, source_name, source_type, table_name, partition_id, log_id, lane, route,
  reported_at, first_sequence, passed_through, received_through, delivered, filtered, dead_lettered,
  numbering, known_starts, numbered_twice, lost, coalesce(passed_ahead, array()) AS passed_ahead,
  -- Another lane may have given these numbers a row.
  filter(all_ranges, r -> r.log_id <> log_id OR r.lane <> lane OR r.low <> first_sequence) AS shared,
  -- No later heartbeat will account for the events up to here, so each of them must have a row.
  greatest(passed_through,
    CASE WHEN successor.log_id <> log_id OR successor.lane = lane THEN successor.first_sequence - 1
      WHEN successor IS NULL AND log_number < logs THEN received_through END) AS owed_through,
  -- Only a lane that is still being read counts its retried dead letters as delivered.
  CASE WHEN successor IS NOT NULL OR log_number < logs OR numbering < known_starts
    THEN dead_lettered ELSE 0 END AS uncounted_retries
FROM followed;

-- Is anything missing? It counts the events that Zerobus acknowledged, and those in the table. A
-- row that may have come another way could hide a missing one, and then `doubt` says so.
CREATE OR REPLACE VIEW {table}_missing AS
WITH matched AS (
  SELECT l.*, a.new_starts, a.has_shared_numbers,
    CASE WHEN l.source_type NOT IN ({replayable}) OR a.new_starts <> l.known_starts
      OR a.numbering = l.numbering THEN a.sequence_number END AS n
  FROM {table}_lanes l
    LEFT JOIN {table}_numbered a USING (gateway_name, source_name, table_name, partition_id)
),
placed AS (
  SELECT *,
    n BETWEEN first_sequence AND passed_through
      OR exists(passed_ahead, r -> n BETWEEN r.first_sequence AND r.last_sequence) AS is_passed,
    exists(lost, r -> n BETWEEN r.low AND r.high) AS is_lost,
    exists(shared, r -> n BETWEEN r.low AND r.high) AS is_shared
  FROM matched
),
counted AS (
  SELECT gateway_name, source_name, table_name, partition_id, log_id, lane, route, reported_at,
    first_sequence, passed_through, received_through, delivered, filtered, dead_lettered,
    uncounted_retries,
    concat(source_name, ' ', table_name) IN (''{checked}) AS checked,
    CASE concat(source_name, ' ', table_name) WHEN '' THEN ''{reduced} END AS reduced_by,
    CASE WHEN source_type IN ({replayable}) THEN coalesce(new_starts <> known_starts, false)
      ELSE numbered_twice OR coalesce(has_shared_numbers, false) END AS mixed,
    CASE WHEN source_type IN ({replayable}) AND new_starts = known_starts THEN numbering END AS numbering,
    aggregate(passed_ahead, passed_through - first_sequence + 1,
      (sum, r) -> sum + r.last_sequence - r.first_sequence + 1) AS passed,
    aggregate(lost, 0L, (sum, r) -> sum + greatest(0,
      least(r.high, passed_through) - greatest(r.low, first_sequence) + 1)) AS passed_as_lost,
    aggregate(lost, owed_through - passed_through, (sum, r) -> sum
      - greatest(0, least(r.high, owed_through) - greatest(r.low, passed_through + 1) + 1)) AS owed,
    count(DISTINCT CASE WHEN is_passed THEN n END) AS arrived,
    count(DISTINCT CASE WHEN is_passed AND NOT is_lost THEN n END) AS arrived_not_lost,
    count(DISTINCT CASE WHEN is_passed AND NOT is_lost AND NOT is_shared THEN n END) AS arrived_own,
    count(DISTINCT CASE WHEN n > passed_through AND n <= owed_through AND NOT is_lost THEN n END)
      AS arrived_owed
  FROM placed
  GROUP BY ALL
),
judged AS (
  SELECT *,
    CASE WHEN NOT checked OR arrived < delivered THEN NULL
      WHEN arrived_owed < owed
        THEN concat(owed - arrived_owed, ' events after its last heartbeat have no row')
      WHEN delivered = 0 THEN NULL
      WHEN mixed THEN 'rows of another log or hub have the same sequence numbers'
      -- Every number has a row, or every number that is not recorded as lost.
      WHEN arrived >= passed OR arrived_not_lost >= greatest(passed - passed_as_lost, delivered)
        THEN NULL
      WHEN dead_lettered IS NULL OR arrived_own - uncounted_retries <> delivered
        THEN 'some rows may have come another way, as by a retry, a replay or an import'
    END AS doubt
  FROM counted
)
SELECT gateway_name, source_name, table_name, partition_id, log_id, lane, route, reported_at,
  first_sequence, passed_through, received_through, delivered, filtered, dead_lettered, arrived,
  CASE WHEN checked AND doubt IS NULL THEN greatest(delivered - arrived, 0) END AS missing,
  CASE WHEN NOT checked THEN 'not checked' WHEN arrived < delivered THEN 'MISSING'
    WHEN doubt IS NOT NULL THEN 'cannot tell' ELSE 'complete' END AS verdict,
  doubt, numbering, reduced_by
FROM judged;

-- Each run of sequence numbers that a gateway has passed and that has no row, with its reason.
CREATE OR REPLACE VIEW {table}_gaps AS
WITH lanes AS (
  SELECT *, concat_ws(' ', log_id, lane, first_sequence, route) AS id
  FROM {table}_missing WHERE verdict <> 'not checked'
),
covered AS (
  SELECT l.id, a.sequence_number AS low, a.sequence_number AS high
  FROM lanes l JOIN {table}_numbered a USING (gateway_name, source_name, table_name, partition_id)
  WHERE a.sequence_number BETWEEN l.first_sequence AND l.passed_through
    AND coalesce(a.numbering = l.numbering, true)
  UNION ALL SELECT l.id, x.first_sequence, x.last_sequence
  FROM lanes l JOIN {table}_losses x USING (log_id, lane)
  WHERE x.first_sequence <= l.passed_through AND x.last_sequence >= l.first_sequence
    AND NOT x.is_summary
  UNION ALL SELECT id, edge, edge
  FROM lanes LATERAL VIEW explode(array(first_sequence - 1, passed_through + 1)) AS edge
),
holes AS (
  SELECT id, low - 1 AS last_sequence,
    1 + max(high) OVER (PARTITION BY id ORDER BY low
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS first_sequence
  FROM covered
)
SELECT l.gateway_name, l.source_name, l.table_name, l.partition_id, h.first_sequence,
  h.last_sequence, l.verdict <> 'complete' AS flagged,
  CASE WHEN l.missing > 0
      THEN concat('unexplained: ', l.missing, ' acknowledged events of this lane have no row')
    WHEN l.doubt IS NOT NULL THEN concat('cannot tell: ', l.doubt)
    WHEN l.filtered > 0 AND l.reduced_by IS NOT NULL
      THEN concat(CASE l.reduced_by WHEN 'window' THEN 'counted in the row of a window'
        ELSE 'left out by on_change' END, ', or filtered out',
        CASE WHEN l.dead_lettered > 0 THEN ', or dead letters' ELSE '' END)
    WHEN l.filtered > 0 AND l.dead_lettered > 0 THEN 'filtered out, or dead letters'
    WHEN l.filtered > 0 THEN 'filtered out, or routed to another table'
    WHEN l.dead_lettered > 0 THEN 'dead letters'
    ELSE 'no such events, or another gateway delivered them' END AS explanation
FROM holes h JOIN lanes l USING (id)
WHERE h.first_sequence <= h.last_sequence
UNION ALL
SELECT gateway_name, source_name, NULL, partition_id, first_sequence, last_sequence, false,
  concat('lost: ', cause)
FROM {table}_losses;
