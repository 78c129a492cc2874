CREATE TABLE plans (
    conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    todos TEXT NOT NULL
);
