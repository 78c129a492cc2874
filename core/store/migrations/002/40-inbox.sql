ALTER TABLE questions ADD COLUMN addressee TEXT NOT NULL DEFAULT '';
ALTER TABLE questions ADD COLUMN remarks TEXT NOT NULL DEFAULT '[]';
ALTER TABLE cards ADD COLUMN drawn TEXT NOT NULL DEFAULT '';

CREATE TABLE question_lists (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    account TEXT NOT NULL,
    place TEXT NOT NULL,
    language TEXT NOT NULL,
    interaction TEXT NOT NULL,
    start INTEGER NOT NULL,
    pinged_at REAL NOT NULL,
    drawn TEXT NOT NULL,
    UNIQUE (account, place)
);

CREATE TABLE presences (
    place TEXT NOT NULL,
    account TEXT NOT NULL,
    name TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (account, place)
) WITHOUT ROWID;
