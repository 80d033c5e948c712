CREATE TABLE IF NOT EXISTS onelane_outbox (
	id INTEGER PRIMARY KEY AUTOINCREMENT,
	queue TEXT NOT NULL DEFAULT 'default',
	job TEXT NOT NULL,
	written_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
	error_code TEXT,
	error_detail TEXT
);

CREATE INDEX IF NOT EXISTS onelane_outbox_waiting ON onelane_outbox (id) WHERE error_code IS NULL;

CREATE TABLE IF NOT EXISTS onelane_outbox_state (
	id INTEGER PRIMARY KEY,
	number INTEGER NOT NULL,
	batch TEXT NOT NULL
);
