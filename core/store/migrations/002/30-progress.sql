CREATE TABLE plans (
    conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    todos TEXT NOT NULL
);

-- Rows that already wait keep their order within each thread.
ALTER TABLE outbox ADD COLUMN thread TEXT NOT NULL DEFAULT '';
ALTER TABLE outbox ADD COLUMN conversation INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN bulk INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN ahead INTEGER NOT NULL DEFAULT 0;
UPDATE outbox SET thread = coalesce(json_extract(payload, '$.place.thread'), '');
CREATE INDEX outbox_by_slot ON outbox (slot);
