-- A schedule that was set in a named zone keeps it when its person's zone changes.
ALTER TABLE schedules ADD COLUMN keeps_zone INTEGER NOT NULL DEFAULT 0;
-- What a schedule sent is told to the chat's agent with its next turn.
ALTER TABLE inputs ADD COLUMN for_next_turn INTEGER NOT NULL DEFAULT 0;
