-- A note's text is only here, and goes with the conversation that saved it. Logs hold just its number.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    audience TEXT NOT NULL,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    text TEXT NOT NULL,
    removed INTEGER NOT NULL
);
CREATE INDEX notes_by_audience ON notes (audience, removed);
CREATE INDEX notes_by_conversation ON notes (conversation);

-- The search index is a file of its own, and learns here what it must erase.
CREATE TABLE erasures (id INTEGER PRIMARY KEY AUTOINCREMENT, conversation INTEGER NOT NULL);
CREATE TRIGGER note_erasure AFTER UPDATE OF kind ON conversations WHEN old.kind = 'main' AND new.kind = 'erased'
BEGIN
    INSERT INTO erasures (conversation) VALUES (old.id);
END;
