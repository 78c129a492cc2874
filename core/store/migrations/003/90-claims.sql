-- What the calls of earlier checkpoints wrote is not known, so those restore as they did.
ALTER TABLE checkpoints ADD COLUMN claim TEXT NOT NULL DEFAULT '{"paths": ["**"]}';
ALTER TABLE checkpoint_users ADD COLUMN unlooked INTEGER NOT NULL DEFAULT 0;
