CREATE TABLE task_cards (
    task INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    language TEXT NOT NULL,
    work TEXT NOT NULL,
    pull TEXT,
    pushes TEXT NOT NULL,
    following TEXT NOT NULL,
    merged TEXT NOT NULL,
    deleting INTEGER NOT NULL,
    problem TEXT NOT NULL,
    cause TEXT NOT NULL,
    asked TEXT NOT NULL,
    shown TEXT NOT NULL
);

CREATE TABLE merge_rights (
    workspace TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (workspace, account)
);

-- Another repository may be added under the same name.
CREATE TRIGGER merge_rights_end AFTER DELETE ON added_workspaces BEGIN
    DELETE FROM merge_rights WHERE workspace = old.name;
END;
