CREATE TABLE IF NOT EXISTS onelane_outbox (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	queue text NOT NULL DEFAULT 'default',
	job text NOT NULL,
	written_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	error_code text,
	error_detail text
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);

CREATE INDEX IF NOT EXISTS onelane_outbox_waiting ON onelane_outbox (id) WHERE error_code IS NULL;

CREATE TABLE IF NOT EXISTS onelane_outbox_state (
	id integer PRIMARY KEY,
	number bigint NOT NULL,
	batch text NOT NULL
);
