-- Queries for Databricks SQL alerts. Have each notify you when it returns a row.
-- Silent: no heartbeat for three intervals and a minute.
SELECT gateway_name, max(reported_at) AS last_heard FROM {table}_status WHERE silent GROUP BY gateway_name;
-- Stuck: it needs a person, or its oldest event has waited for 15 minutes and is not moving.
SELECT gateway_name, source_name, state, cause FROM {table}_status WHERE stuck;
-- About to fill: within a day, at the present rate.
SELECT gateway_name, source_name, seconds_until_full FROM {table}_status WHERE about_to_fill;
-- Lost in the last day.
SELECT * FROM {table}_losses WHERE lost_at > current_timestamp() - INTERVAL 1 DAY;
-- Acknowledged but not in the table. Rows take a moment to show, so confirm it with a second run.
SELECT * FROM {table}_missing WHERE verdict = 'MISSING';
