"""The tables that hold receipts."""

from collections.abc import Mapping
from types import MappingProxyType

_POSTGRES = """\
CREATE TABLE IF NOT EXISTS onelane_receipts (
    scope   text COLLATE "C" NOT NULL,
    id      text COLLATE "C" NOT NULL,
    amounts jsonb            NOT NULL,
    result  text             NOT NULL,
    fence   bigint           NOT NULL,
    made_by text             NOT NULL,
    made_at timestamptz      NOT NULL,
    reason  text             NOT NULL,
    PRIMARY KEY (scope, id)
);

CREATE INDEX IF NOT EXISTS onelane_receipts_age ON onelane_receipts (reason, made_at);

CREATE TABLE IF NOT EXISTS onelane_fences (
    scope text COLLATE "C" NOT NULL PRIMARY KEY,
    fence bigint           NOT NULL
);

CREATE TABLE IF NOT EXISTS onelane_pruned (
    scope  text COLLATE "C" NOT NULL,
    name   text COLLATE "C" NOT NULL,
    amount bigint           NOT NULL,
    PRIMARY KEY (scope, name)
);
"""

_MYSQL = """\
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
"""

_SQLITE = """\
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
"""

SCHEMAS: Mapping[str, str] = MappingProxyType({"postgres": _POSTGRES, "mysql": _MYSQL, "sqlite": _SQLITE})
"""The SQL that `migrate` runs on `postgres`, `mysql` and `sqlite`, for use with a migration tool."""
