-- An entry refers to no other row, so it outlives the conversation, workspace or account that it names.
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    account TEXT NOT NULL,
    name TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    private_to TEXT NOT NULL,
    place TEXT NOT NULL,
    erased INTEGER NOT NULL
);
CREATE INDEX audit_by_private_to ON audit (private_to);

ALTER TABLE accounts ADD COLUMN rooms TEXT NOT NULL DEFAULT '[]';
ALTER TABLE accounts ADD COLUMN cap INTEGER;

-- A note about a workspace has no conversation. Logs hold the numbers of erased notes, so none is given again.
CREATE TABLE new_notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    audience TEXT NOT NULL,
    conversation INTEGER REFERENCES conversations ON DELETE CASCADE,
    text TEXT NOT NULL,
    removed INTEGER NOT NULL,
    workspaces TEXT NOT NULL DEFAULT '[]',
    author TEXT,
    private_to TEXT NOT NULL DEFAULT ''
);
INSERT INTO sqlite_sequence SELECT 'new_notes', seq FROM sqlite_sequence WHERE name = 'notes';
INSERT INTO new_notes (id, audience, conversation, text, removed, workspaces)
SELECT id, audience, conversation, text, removed, workspaces FROM notes;
DROP TABLE notes;
ALTER TABLE new_notes RENAME TO notes;
CREATE INDEX notes_by_audience ON notes (audience, removed);
CREATE INDEX notes_by_conversation ON notes (conversation);
