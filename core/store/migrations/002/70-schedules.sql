CREATE TABLE schedules (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    account TEXT NOT NULL,
    by_owner INTEGER NOT NULL,
    place TEXT NOT NULL,
    private INTEGER NOT NULL,
    language TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    inherited TEXT NOT NULL,
    cron TEXT NOT NULL,
    zone TEXT NOT NULL,
    due REAL NOT NULL,
    state TEXT NOT NULL,
    last_due REAL NOT NULL,
    ran_at REAL NOT NULL,
    outcome TEXT NOT NULL,
    failures INTEGER NOT NULL,
    run INTEGER REFERENCES conversations ON DELETE SET NULL
);
CREATE INDEX schedules_by_account ON schedules (account);
CREATE INDEX schedules_by_place ON schedules (place);
CREATE INDEX schedules_by_due ON schedules (state, due);
CREATE INDEX schedules_by_last_run ON schedules (state, ran_at);
CREATE INDEX schedules_running ON schedules (run) WHERE run IS NOT NULL;

-- A run's row outlives its schedule, since its conversation must never be taken for a person's.
CREATE TABLE schedule_runs (
    conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
    schedule INTEGER NOT NULL,
    late TEXT NOT NULL,
    spoke INTEGER NOT NULL,
    joined INTEGER NOT NULL,
    warned INTEGER NOT NULL
);
CREATE INDEX schedule_runs_by_schedule ON schedule_runs (schedule);

CREATE TABLE reminders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule INTEGER NOT NULL REFERENCES schedules ON DELETE CASCADE,
    sent_at REAL NOT NULL
);
CREATE INDEX reminders_by_schedule ON reminders (schedule);
CREATE INDEX reminders_by_age ON reminders (sent_at);
