-- The name of the gateway that last wrote each row. Event rows and heartbeats carry the same name.
ALTER TABLE checkpoints ADD COLUMN gateway_name text;
ALTER TABLE skipped_ranges ADD COLUMN gateway_name text;
ALTER TABLE ownership ADD COLUMN gateway_name text;
ALTER TABLE relays ADD COLUMN gateway_name text;
ALTER TABLE logs ADD COLUMN gateway_name text;
