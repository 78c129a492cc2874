ALTER TABLE accounts ADD COLUMN git_name TEXT NOT NULL DEFAULT '';
ALTER TABLE accounts ADD COLUMN git_email TEXT NOT NULL DEFAULT '';

ALTER TABLE choices ADD COLUMN place TEXT NOT NULL DEFAULT '';
ALTER TABLE choices ADD COLUMN offered_at REAL NOT NULL DEFAULT 0;
CREATE INDEX choices_by_place ON choices (place, offered_at);
