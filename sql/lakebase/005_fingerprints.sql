-- A hub that fails over can give a checkpoint's number to another event. The fingerprint tells the
-- two apart. It counts only while fingerprint_of equals sequence_number, since an older relay moves
-- a checkpoint and leaves both as they are.
ALTER TABLE checkpoints ADD COLUMN fingerprint text;
ALTER TABLE checkpoints ADD COLUMN fingerprint_of bigint;

-- Set if the partition could not be described when its hub was first read. Until its checkpoint
-- moves, it is to be read from the first event since this time; 0 means from the oldest.
ALTER TABLE checkpoints ADD COLUMN start_at_ms bigint;

-- The next log that wrote under the same gateway name. NULL again if this one writes after that.
ALTER TABLE logs ADD COLUMN replaced_by text;
