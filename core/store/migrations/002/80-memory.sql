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

-- Each row says what a place was until a position of the log, so words keep the audience that they had.
CREATE TABLE place_periods (
    id INTEGER PRIMARY KEY,
    place TEXT NOT NULL,
    until INTEGER NOT NULL,
    private INTEGER NOT NULL,
    secluded INTEGER NOT NULL
);
CREATE INDEX place_periods_by_place ON place_periods (place);
CREATE TRIGGER end_place_period AFTER UPDATE OF private, secluded ON places
WHEN old.private != new.private OR old.secluded != new.secluded
BEGIN
    INSERT INTO place_periods (place, until, private, secluded)
        SELECT old.key, coalesce(max(position), 0), old.private, old.secluded FROM events;
END;
CREATE TRIGGER threads_follow_their_chat AFTER UPDATE OF private ON places WHEN old.private != new.private
BEGIN
    UPDATE places SET private = new.private WHERE platform = new.platform AND chat = new.chat;
END;

-- The search index is a file of its own, and learns here what it must erase.
CREATE TABLE erasures (id INTEGER PRIMARY KEY AUTOINCREMENT, conversation INTEGER NOT NULL);
CREATE TRIGGER note_erasure AFTER UPDATE OF kind ON conversations WHEN old.kind = 'main' AND new.kind = 'erased'
BEGIN
    INSERT INTO erasures (conversation) VALUES (old.id);
END;
