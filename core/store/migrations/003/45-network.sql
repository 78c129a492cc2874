-- A job keeps the hosts of the workspace that it began in, wherever its conversation moves.
ALTER TABLE jobs ADD COLUMN workspace TEXT NOT NULL DEFAULT '';

CREATE TABLE host_cards (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    place TEXT NOT NULL,
    asker TEXT NOT NULL,
    copies TEXT NOT NULL
);

-- Ids only grow, so a button can name the last host that its card showed.
CREATE TABLE workspace_hosts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace TEXT NOT NULL,
    label TEXT NOT NULL,
    host TEXT NOT NULL,
    private INTEGER NOT NULL,
    state TEXT NOT NULL,
    card INTEGER REFERENCES host_cards ON DELETE SET NULL,
    since REAL NOT NULL,
    UNIQUE (workspace, host)
);

CREATE TABLE host_waiters (
    host INTEGER NOT NULL REFERENCES workspace_hosts ON DELETE CASCADE,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    actor TEXT NOT NULL,
    language TEXT NOT NULL,
    PRIMARY KEY (conversation, host)
);

CREATE TABLE published_ports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
    port INTEGER NOT NULL,
    local INTEGER NOT NULL,
    UNIQUE (job, port)
);
