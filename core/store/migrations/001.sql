-- Ids that people or buttons hold on to are AUTOINCREMENT, so that an erased one never comes to mean another.

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    place TEXT NOT NULL,
    creator TEXT NOT NULL,
    home TEXT NOT NULL,
    active_at REAL NOT NULL,
    title TEXT NOT NULL,
    parent INTEGER REFERENCES conversations ON DELETE CASCADE,
    forked_at INTEGER NOT NULL,
    refreshed_at INTEGER NOT NULL,
    workspace TEXT NOT NULL,
    model TEXT NOT NULL,
    pure INTEGER NOT NULL,
    toolless TEXT NOT NULL,
    briefing TEXT NOT NULL,
    briefed TEXT NOT NULL,
    turn TEXT,
    turns INTEGER NOT NULL,
    messages INTEGER NOT NULL,
    goal TEXT,
    usage TEXT NOT NULL,
    context INTEGER NOT NULL,
    awaited_by TEXT NOT NULL,
    report TEXT NOT NULL
);
CREATE INDEX conversations_by_place ON conversations (place);
CREATE INDEX conversations_by_creator ON conversations (creator, kind);
CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;
CREATE INDEX conversations_at_work ON conversations (id) WHERE turn IS NOT NULL;

CREATE TABLE events (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    turn INTEGER NOT NULL,
    kind TEXT NOT NULL,
    undone_at INTEGER,
    body TEXT NOT NULL
);
CREATE INDEX events_by_conversation ON events (conversation);
CREATE INDEX events_compacted ON events (conversation) WHERE kind = 'compacted';

CREATE TABLE inputs (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    told TEXT NOT NULL,
    actor TEXT NOT NULL,
    origin TEXT NOT NULL,
    mode TEXT NOT NULL
);
CREATE INDEX inputs_by_conversation ON inputs (conversation);

CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    call TEXT NOT NULL UNIQUE,
    asked TEXT NOT NULL,
    actor TEXT NOT NULL,
    origin TEXT NOT NULL,
    asked_at REAL NOT NULL,
    items TEXT NOT NULL,
    approval TEXT,
    state TEXT NOT NULL,
    blocking INTEGER NOT NULL,
    answers TEXT NOT NULL,
    toggled TEXT NOT NULL
);
CREATE INDEX questions_by_conversation ON questions (conversation, state);
CREATE INDEX questions_open ON questions (asked) WHERE state = 'open';

CREATE TABLE cards (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    question INTEGER NOT NULL REFERENCES questions ON DELETE CASCADE,
    place TEXT NOT NULL,
    language TEXT NOT NULL,
    interaction TEXT NOT NULL
);
CREATE INDEX cards_by_question ON cards (question);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    actor TEXT NOT NULL,
    origin TEXT NOT NULL,
    description TEXT NOT NULL,
    state TEXT NOT NULL,
    exit_code INTEGER,
    output TEXT NOT NULL
);
CREATE INDEX jobs_by_conversation ON jobs (conversation);
CREATE INDEX jobs_running ON jobs (id) WHERE state = 'running';

CREATE TABLE asides (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    account TEXT NOT NULL,
    topic INTEGER NOT NULL,
    question TEXT NOT NULL,
    answer TEXT NOT NULL,
    passed_on INTEGER NOT NULL
);
CREATE INDEX asides_by_topic ON asides (conversation, account, topic);

CREATE TABLE places (
    key TEXT PRIMARY KEY,
    platform TEXT NOT NULL,
    chat TEXT NOT NULL,
    thread TEXT NOT NULL,
    private INTEGER NOT NULL,
    secluded INTEGER NOT NULL,
    conversation INTEGER REFERENCES conversations ON DELETE SET NULL,
    side_of TEXT NOT NULL,
    last_message TEXT NOT NULL,
    active_at REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX places_by_conversation ON places (conversation);

CREATE TABLE messages (
    chat TEXT NOT NULL,
    message TEXT NOT NULL,
    slot TEXT,
    about TEXT NOT NULL,
    PRIMARY KEY (chat, message)
) WITHOUT ROWID;
CREATE UNIQUE INDEX messages_by_slot ON messages (slot) WHERE slot IS NOT NULL;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    chat TEXT NOT NULL,
    slot TEXT NOT NULL,
    about TEXT NOT NULL,
    parcel TEXT NOT NULL,
    doubtful INTEGER NOT NULL
);
CREATE INDEX outbox_by_chat ON outbox (chat);

CREATE TABLE accepted (key TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX accepted_by_age ON accepted (at);

CREATE TABLE held (id INTEGER PRIMARY KEY AUTOINCREMENT, lane TEXT NOT NULL, event TEXT NOT NULL);
CREATE INDEX held_by_lane ON held (lane);

CREATE TABLE errands (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    due REAL NOT NULL,
    detail TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    UNIQUE (kind, subject)
);
CREATE INDEX errands_by_due ON errands (due);

CREATE TABLE accounts (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    name TEXT NOT NULL,
    granted TEXT NOT NULL,
    roles TEXT NOT NULL,
    language TEXT NOT NULL,
    heard_language TEXT NOT NULL,
    dm TEXT NOT NULL,
    wrote_at REAL NOT NULL,
    notify TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX accounts_by_person ON accounts (person);

CREATE TABLE codes (
    digest TEXT PRIMARY KEY,
    purpose TEXT NOT NULL,
    issuer TEXT NOT NULL,
    expires_at REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE spending (
    day TEXT NOT NULL,
    account TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    PRIMARY KEY (day, account)
) WITHOUT ROWID;

CREATE TABLE facts (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL,
    conversation INTEGER REFERENCES conversations ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX facts_by_conversation ON facts (conversation) WHERE conversation IS NOT NULL;
