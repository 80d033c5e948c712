-- What every part of the store shares. Times are microseconds since 1970 on
-- the store's clock. A "record" is laid out by package packed and starts with its format.

-- Numbers that only rise: the last job sequence number and record version.
CREATE TABLE counters (
  name  TEXT PRIMARY KEY,
  value INTEGER NOT NULL
) WITHOUT ROWID;

-- Whatever has keys with policies and pacing, such as one partition of a queue.
CREATE TABLE scopes (
  id     INTEGER PRIMARY KEY,
  name   TEXT NOT NULL UNIQUE,
  record BLOB NOT NULL -- its settings, then whatever its owner keeps
);

-- The fields that a key overrides.
CREATE TABLE policies (
  scope  INTEGER NOT NULL,
  key    TEXT NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (scope, key)
) WITHOUT ROWID;

-- The pacing history of a key. The empty key is the scope as a whole.
CREATE TABLE paces (
  scope     INTEGER NOT NULL,
  key       TEXT NOT NULL,
  revision  INTEGER NOT NULL, -- of the scope's settings when review_at was set
  review_at INTEGER NOT NULL, -- when some of the history may have stopped counting
  record    BLOB NOT NULL,
  PRIMARY KEY (scope, key)
) WITHOUT ROWID;
CREATE INDEX paces_to_review ON paces (scope, revision, review_at);

-- A key's starts, numbered so that counting them is a subtraction.
CREATE TABLE starts (
  scope  INTEGER NOT NULL,
  key    TEXT NOT NULL,
  number INTEGER NOT NULL,
  at     INTEGER NOT NULL,
  PRIMARY KEY (scope, key, number)
) WITHOUT ROWID;
CREATE INDEX starts_by_time ON starts (scope, key, at);

-- Each sender's last answer, which a resent call gets again.
CREATE TABLE replies (
  scope  TEXT NOT NULL,
  sender TEXT NOT NULL,
  seq    INTEGER NOT NULL,
  at     INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (scope, sender)
) WITHOUT ROWID;
CREATE INDEX replies_by_time ON replies (at);

-- The topics that the latest commits hinted, for other processes to read.
-- It is a ring: the slot is the serial number modulo its size.
CREATE TABLE hints (
  slot   INTEGER PRIMARY KEY,
  serial INTEGER NOT NULL,
  origin INTEGER NOT NULL, -- the open store that wrote it
  topics TEXT NOT NULL     -- one a line
);

-- Named values that the engine swaps whole.
CREATE TABLE records (
  name    TEXT PRIMARY KEY,
  version INTEGER NOT NULL,
  value   BLOB NOT NULL
);
