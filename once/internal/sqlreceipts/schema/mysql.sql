CREATE TABLE IF NOT EXISTS onelane_receipts (
    scope   VARBINARY(512) NOT NULL,
    id      VARBINARY(512) NOT NULL,
    amounts TEXT           NOT NULL,
    result  MEDIUMTEXT     NOT NULL,
    fence   BIGINT         NOT NULL,
    made_by VARCHAR(512)   NOT NULL,
    made_at DATETIME(6)    NOT NULL,
    reason  VARBINARY(512) NOT NULL,
    PRIMARY KEY (scope, id),
    INDEX onelane_receipts_age (reason, made_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS onelane_fences (
    scope VARBINARY(512) NOT NULL PRIMARY KEY,
    fence BIGINT         NOT NULL
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS onelane_pruned (
    scope  VARBINARY(512) NOT NULL,
    name   VARBINARY(128) NOT NULL,
    amount BIGINT         NOT NULL,
    PRIMARY KEY (scope, name)
) ENGINE = InnoDB;
