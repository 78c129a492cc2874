-- Each family of keys in `facts` gets columns or a table of its own.

ALTER TABLE conversations ADD COLUMN keeps_prefix INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN reply_chain INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN started_by TEXT NOT NULL DEFAULT '';
UPDATE conversations SET reply_chain = 1 WHERE id IN (SELECT conversation FROM facts WHERE name GLOB 'chain:*');
UPDATE conversations SET started_by = substr(name, 10)
    FROM facts WHERE name GLOB 'subagent:*' AND facts.conversation = conversations.id;

-- The key was allowed:CONVERSATION:ACCOUNT:NEED.
CREATE TABLE standing_approvals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    account TEXT NOT NULL,
    need TEXT NOT NULL,
    UNIQUE (conversation, account, need)
);
INSERT INTO standing_approvals (conversation, account, need)
    SELECT main, substr(rest, 1, length(rest) - length(need) - 1), need
    FROM (
        SELECT CAST(substr(name, 9) AS INTEGER) AS main, substr(name, 9 + instr(substr(name, 9), ':')) AS rest,
            CASE WHEN name GLOB '*:network' THEN 'network' ELSE 'unsandboxed' END AS need
        FROM facts WHERE name GLOB 'allowed:*'
    );

-- The keys were topic:CONVERSATION:ACCOUNT and researched:CONVERSATION:ACCOUNT.
CREATE TABLE research_topics (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    account TEXT NOT NULL,
    number INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    PRIMARY KEY (conversation, account)
) WITHOUT ROWID;
INSERT INTO research_topics
    SELECT topic.conversation, substr(topic.name, 8 + length(topic.conversation)), topic.value,
        coalesce(substr(answered.value, 10), 0)
    FROM facts AS topic LEFT JOIN facts AS answered ON answered.name = 'researched' || substr(topic.name, 6)
    WHERE topic.name GLOB 'topic:*';

CREATE TABLE side_commands (
    message TEXT PRIMARY KEY,
    side INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX side_commands_by_side ON side_commands (side);
INSERT INTO side_commands SELECT substr(name, 13), conversation FROM facts WHERE name GLOB 'destination:*';

CREATE TABLE paste_heads (queue TEXT PRIMARY KEY, event TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO paste_heads SELECT substr(name, 6), value FROM facts WHERE name GLOB 'head:*';

CREATE TABLE unconfirmed_sends (slot TEXT PRIMARY KEY, send_key TEXT NOT NULL, since REAL NOT NULL) WITHOUT ROWID;
INSERT INTO unconfirmed_sends
    SELECT substr(name, 7), substr(value, 1, instr(value, ' ') - 1), substr(value, instr(value, ' ') + 1)
    FROM facts WHERE name GLOB 'doubt:*' AND instr(value, ' ') > 1;

CREATE TABLE server_roles (id TEXT PRIMARY KEY, server TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO server_roles SELECT substr(name, 8), value FROM facts WHERE name GLOB 'server:*';

CREATE TABLE clean_stops (at REAL NOT NULL);
INSERT INTO clean_stops SELECT 0 FROM facts WHERE name = 'outbox:stopped';

-- The key was adapter:PLATFORM:NAME.
CREATE TABLE adapter_state (
    platform TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (platform, name)
) WITHOUT ROWID;
INSERT INTO adapter_state
    SELECT substr(rest, 1, instr(rest, ':') - 1), substr(rest, instr(rest, ':') + 1), value
    FROM (SELECT substr(name, 9) AS rest, value FROM facts WHERE name GLOB 'adapter:*');

-- The stored Telegram message ids are those of the bot that was last heard, whose id begins each event's key.
INSERT OR IGNORE INTO adapter_state
    SELECT 'telegram', 'first_bot', CAST(substr(key, 10) AS INTEGER)
    FROM accepted WHERE key GLOB 'telegram:*' ORDER BY at DESC LIMIT 1;

DROP TABLE facts;
