CREATE TABLE IF NOT EXISTS onelane_outbox (
	id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
	queue VARBINARY(512) NOT NULL DEFAULT 'default',
	job LONGBLOB NOT NULL,
	written_at DATETIME(6) NOT NULL DEFAULT (UTC_TIMESTAMP(6)),
	error_code VARBINARY(64),
	error_detail BLOB,
	INDEX onelane_outbox_waiting (error_code, id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS onelane_outbox_state (
	id INT NOT NULL PRIMARY KEY,
	number BIGINT NOT NULL,
	batch LONGBLOB NOT NULL
) ENGINE = InnoDB;
