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
