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
    last_sequence: BIGINT, events: BIGINT, cause: STRING, lost_at: TIMESTAMP>>
) USING DELTA;

{grants}

-- Each source of each gateway, as its newest heartbeat has it. One that a wrong clock has dated
-- in the future counts last.
CREATE OR REPLACE VIEW {table}_status AS
SELECT gateway_name, source_name, reported_at, version, verdict, warnings, state, cause,
  pending_events, oldest_pending_at, seconds_until_full, dead_letters, lost_events,
  abs(unix_timestamp() - unix_timestamp(reported_at)) > 3 * heartbeat_seconds + 60 AS silent,
  state = 'blocked' OR coalesce(oldest_pending_at < reported_at - INTERVAL 15 MINUTES
    AND state <> 'ok', false) AS stuck,
  coalesce(seconds_until_full < 86400, false) AS about_to_fill
FROM (
  SELECT *,
    rank() OVER (PARTITION BY gateway_name
      ORDER BY reported_at > current_timestamp() + INTERVAL 5 MINUTES, reported_at DESC) AS age,
    row_number() OVER (PARTITION BY gateway_name, source_name, reported_at ORDER BY state) AS copy
  FROM {table}
) AS ranked
WHERE age = 1 AND copy = 1;

-- How far each table has come in each lane. A heartbeat has only the positions that changed.
CREATE OR REPLACE VIEW {table}_positions AS
SELECT gateway_name, source_name, source_type, log_id, reported_at, position.*
FROM (
  SELECT gateway_name, source_name, source_type, log_id, reported_at, position,
    row_number() OVER (PARTITION BY log_id, position.lane, position.route
      ORDER BY position.received_through DESC, position.passed_through DESC, reported_at DESC) AS age
  FROM {table} LATERAL VIEW explode(positions) AS position
) AS ranked
WHERE age = 1;

-- Every range that a gateway has recorded as lost. A record that grows is reported again.
CREATE OR REPLACE VIEW {table}_losses AS
SELECT gateway_name, source_name, log_id, loss.lane, loss.partition_id, loss.first_sequence,
  max(loss.last_sequence) AS last_sequence, max(loss.events) AS events,
  max_by(loss.cause, reported_at) AS cause, max(loss.lost_at) AS lost_at
FROM {table} LATERAL VIEW explode(losses) AS loss
GROUP BY gateway_name, source_name, log_id, loss.lane, loss.partition_id, loss.first_sequence;

-- The events that have at least one row in each table. If other gateways have other sources, add a
-- line for each here, and name it in the list of the next view.
CREATE OR REPLACE VIEW {table}_arrived AS
SELECT '' AS source_name, '' AS table_name, '' AS gateway_name, '' AS partition_id,
  CAST(0 AS BIGINT) AS sequence_number WHERE false{arrivals};

-- Is anything missing? It counts the events that Zerobus acknowledged, and those in the table.
CREATE OR REPLACE VIEW {table}_missing AS
SELECT gateway_name, source_name, table_name, partition_id, log_id, lane, route, reported_at,
  first_sequence, passed_through, received_through, delivered, filtered, dead_lettered, arrived,
  CASE WHEN checked THEN greatest(delivered - arrived, 0) END AS missing,
  CASE WHEN NOT checked THEN 'not checked' WHEN arrived < delivered THEN 'MISSING'
    ELSE 'complete' END AS verdict
FROM (
  SELECT p.gateway_name, p.source_name, p.table_name, p.partition_id, p.log_id, p.lane, p.route,
    p.reported_at, p.first_sequence, p.passed_through, p.received_through, p.delivered, p.filtered,
    p.dead_lettered,
    concat(p.source_name, ' ', p.table_name) IN (''{checked}) AND p.numbered_once AS checked,
    count_if(a.sequence_number BETWEEN p.first_sequence AND p.passed_through
      OR exists(p.passed_ahead,
        r -> a.sequence_number BETWEEN r.first_sequence AND r.last_sequence)) AS arrived
  FROM (
    -- A new log numbers all but a hub's events from 0 again, and the old rows would hide gaps.
    SELECT *, source_type = 'eventhubs' OR min(log_id) OVER source = max(log_id) OVER source
      AS numbered_once
    FROM {table}_positions WINDOW source AS (PARTITION BY gateway_name, source_name)
  ) p LEFT JOIN {table}_arrived a
    USING (gateway_name, source_name, table_name, partition_id)
  GROUP BY ALL
) AS counted;

-- Each run of sequence numbers that a gateway has passed and that has no row, with its reason.
CREATE OR REPLACE VIEW {table}_gaps AS
WITH lanes AS (SELECT * FROM {table}_missing WHERE verdict <> 'not checked'),
covered AS (
  SELECT l.log_id, l.lane, l.route, a.sequence_number AS low, a.sequence_number AS high
  FROM lanes l JOIN {table}_arrived a USING (gateway_name, source_name, table_name, partition_id)
  WHERE a.sequence_number BETWEEN l.first_sequence AND l.passed_through
  UNION ALL SELECT log_id, lane, l.route, x.first_sequence, x.last_sequence
  FROM lanes l JOIN {table}_losses x USING (log_id, lane)
  WHERE x.first_sequence <= l.passed_through
  UNION ALL SELECT log_id, lane, route, first_sequence - 1, first_sequence - 1 FROM lanes
  UNION ALL SELECT log_id, lane, route, passed_through + 1, passed_through + 1 FROM lanes
),
holes AS (
  SELECT log_id, lane, route, low - 1 AS last_sequence,
    1 + max(high) OVER (PARTITION BY log_id, lane, route ORDER BY low
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS first_sequence
  FROM covered
)
SELECT l.gateway_name, l.source_name, l.table_name, l.partition_id, h.first_sequence,
  h.last_sequence, l.missing > 0 AS flagged,
  CASE WHEN l.missing > 0
      THEN concat('unexplained: ', l.missing, ' acknowledged events of this lane have no row')
    WHEN l.filtered > 0 AND l.dead_lettered > 0 THEN 'filtered out, or dead letters'
    WHEN l.filtered > 0 THEN 'filtered out, or routed to another table'
    WHEN l.dead_lettered > 0 THEN 'dead letters'
    ELSE 'no such events, or another gateway delivered them' END AS explanation
FROM holes h JOIN lanes l USING (log_id, lane, route)
WHERE h.first_sequence <= h.last_sequence
UNION ALL
SELECT gateway_name, source_name, NULL, partition_id, first_sequence, last_sequence, false,
  concat('lost: ', cause)
FROM {table}_losses;
