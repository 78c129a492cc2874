CREATE TABLE found_addresses (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    key TEXT NOT NULL,
    address TEXT NOT NULL,
    PRIMARY KEY (conversation, key)
) WITHOUT ROWID;

-- Each run of a schedule has a new conversation, so what is allowed in one belongs to the schedule.
CREATE TABLE allowed_hosts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
    schedule INTEGER REFERENCES schedules ON DELETE CASCADE,
    account TEXT NOT NULL,
    host TEXT NOT NULL
);
CREATE INDEX allowed_hosts_by_conversation ON allowed_hosts (conversation);
CREATE INDEX allowed_hosts_by_schedule ON allowed_hosts (schedule);

-- Nothing says what the research of an older topic has read.
ALTER TABLE research_topics ADD COLUMN private INTEGER NOT NULL DEFAULT 1;
