-- A job's command is found again by this key, after a restart.
ALTER TABLE jobs ADD COLUMN command_key TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN began INTEGER NOT NULL DEFAULT 1;
