CREATE TABLE IF NOT EXISTS onelane_receipts (
    scope   TEXT    NOT NULL,
    id      TEXT    NOT NULL,
    amounts TEXT    NOT NULL,
    result  TEXT    NOT NULL,
    fence   INTEGER NOT NULL,
    made_by TEXT    NOT NULL,
    made_at TEXT    NOT NULL,
    reason  TEXT    NOT NULL,
    PRIMARY KEY (scope, id)
) STRICT;

CREATE INDEX IF NOT EXISTS onelane_receipts_age ON onelane_receipts (reason, made_at);

CREATE TABLE IF NOT EXISTS onelane_fences (
    scope TEXT    NOT NULL PRIMARY KEY,
    fence INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS onelane_pruned (
    scope  TEXT    NOT NULL,
    name   TEXT    NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (scope, name)
) STRICT, WITHOUT ROWID;
