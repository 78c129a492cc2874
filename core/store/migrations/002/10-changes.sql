CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    position INTEGER NOT NULL,
    workspace TEXT NOT NULL,
    source TEXT NOT NULL,
    old_tree TEXT NOT NULL,
    new_tree TEXT NOT NULL,
    opened_at REAL NOT NULL,
    undone INTEGER NOT NULL
);
CREATE INDEX checkpoints_by_conversation ON checkpoints (conversation, turn);
CREATE INDEX checkpoints_by_workspace ON checkpoints (workspace);

CREATE TABLE checkpoint_users (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    workspace TEXT NOT NULL,
    warned INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (conversation, workspace)
);

-- However a conversation is erased, the same transaction notes that its copies of files must go too.
CREATE TABLE checkpoint_sweeps (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace TEXT NOT NULL);
CREATE TRIGGER sweep_after_erasing AFTER DELETE ON checkpoint_users
BEGIN
    INSERT INTO checkpoint_sweeps (workspace) VALUES (old.workspace);
END;
