-- A task's row outlives its conversations, until its worktree has been saved and removed.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    creator TEXT NOT NULL,
    state TEXT NOT NULL,
    repository TEXT NOT NULL,
    name TEXT NOT NULL,
    branch TEXT NOT NULL,
    has_worktree INTEGER NOT NULL
);
ALTER TABLE conversations ADD COLUMN task INTEGER;
CREATE INDEX conversations_by_task ON conversations (task) WHERE task IS NOT NULL;
ALTER TABLE places ADD COLUMN task_thread INTEGER NOT NULL DEFAULT 0;

CREATE TABLE added_workspaces (name TEXT PRIMARY KEY, path TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE workspace_grants (
    workspace TEXT NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (account, workspace)
) WITHOUT ROWID;
