-- When an owner raises a person's cap, it grows by what the person had spent by then.
ALTER TABLE spending ADD COLUMN raised_tokens INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN raised_cost REAL NOT NULL DEFAULT 0;
