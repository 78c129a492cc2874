-- A message that asks for a command's argument is about one of these.
CREATE TABLE prompts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    command TEXT NOT NULL,
    number INTEGER NOT NULL,
    UNIQUE (command, number)
);

-- The overview finds work through these, so it never reads the conversations that are at rest.
CREATE INDEX conversations_by_activity ON conversations (active_at);
CREATE INDEX conversations_with_goals ON conversations (id) WHERE json_extract(goal, '$.state') = 'active';

ALTER TABLE accounts ADD COLUMN asked_in TEXT NOT NULL DEFAULT '';

CREATE TABLE written_languages (
    account TEXT NOT NULL,
    place TEXT NOT NULL,
    language TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (account, place)
) WITHOUT ROWID;
