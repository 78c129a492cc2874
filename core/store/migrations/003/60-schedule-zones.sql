-- A schedule that was set in a named zone keeps it when its person's zone changes.
ALTER TABLE schedules ADD COLUMN keeps_zone INTEGER NOT NULL DEFAULT 0;
