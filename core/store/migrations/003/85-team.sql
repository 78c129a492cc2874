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
    erased INTEGER NOT NULL
);
CREATE INDEX audit_by_private_to ON audit (private_to);
