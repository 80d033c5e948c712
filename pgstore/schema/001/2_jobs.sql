
-- A claim or a renewal changes no indexed column, and the page has room for it.
CREATE TABLE onelane.jobs (
  scope    bigint,
  seq      bigint,
  shelf    bigint NOT NULL, -- the state, except that a running job stays among the waiting
  at       bigint NOT NULL, -- by shelf: the due time, 0, or the finish
  deadline bigint,          -- only while it runs
  expires  bigint,          -- the start deadline
  key      bytea,           -- only while scheduled, or finished and in its key's history
  record   bytea NOT NULL,
  PRIMARY KEY (scope, seq) WITH (fillfactor = 45) -- with room for the entry that finishing adds
) WITH (fillfactor = 45);
CREATE INDEX jobs_by_shelf ON onelane.jobs (scope, shelf, at, seq) WHERE seq > 0;
CREATE INDEX jobs_by_key ON onelane.jobs (scope, key, shelf, at, seq) WHERE key IS NOT NULL;
CREATE INDEX jobs_by_expiry ON onelane.jobs (scope, expires, seq) WHERE expires IS NOT NULL;

-- Bodies, progress and results too large to rewrite with each change to their job.
CREATE TABLE onelane.attachments (
  scope bigint,
  seq   bigint,
  part  bigint,
  data  bytea NOT NULL,
  PRIMARY KEY (scope, seq, part)
);
ALTER TABLE onelane.attachments ALTER data SET STORAGE EXTERNAL;

-- The jobs that were given one deadline. This is the index of running jobs, at a row for each claim.
CREATE TABLE onelane.leases (
  scope    bigint,
  deadline bigint,
  running  bigint NOT NULL,   -- how many of them still have it
  seqs     bigint[] NOT NULL, -- in order
  PRIMARY KEY (scope, deadline)
) WITH (fillfactor = 50, toast_tuple_target = 8160);

-- Who is next to start, in pages: keyless jobs and lanes, by priority and then by turn.
CREATE TABLE onelane.ready (
  scope      bigint,
  last_place bigint, -- when the page was made
  entries    bigint NOT NULL,
  record     bytea NOT NULL,
  PRIMARY KEY (scope, last_place)
) WITH (fillfactor = 50, toast_tuple_target = 8160);

-- A key with unfinished jobs or a halt, or one that lately had some.
CREATE TABLE onelane.lanes (
  scope      bigint NOT NULL,
  key        bytea NOT NULL,
  generation bigint NOT NULL,
  writes     bigint NOT NULL,
  idle_since bigint NOT NULL, -- 0 unless it is empty
  record     bytea NOT NULL   -- its started jobs, and both ends of its backlog
) WITH (fillfactor = 40);
CREATE UNIQUE INDEX lanes_by_key ON onelane.lanes (scope, key, generation DESC);
ALTER TABLE onelane.lanes REPLICA IDENTITY USING INDEX lanes_by_key;

-- The lanes that only their pace keeps out of the ready list.
CREATE TABLE onelane.paced_lanes (
  scope bigint,
  until bigint,
  key   bytea,
  PRIMARY KEY (scope, until, key)
);

-- The middle of a long backlog, a few jobs a row.
CREATE TABLE onelane.chunks (
  scope     bigint,
  key       bytea,
  last_turn bigint,
  record    bytea NOT NULL,
  PRIMARY KEY (scope, key, last_turn)
);

-- Request ids (kind 0) and deduplication ids (kind 1), with the job that each names.
CREATE TABLE onelane.ids (
  scope   bigint,
  kind    bigint,
  key     bytea,
  id      bytea,
  expires bigint,
  job     bytea NOT NULL,
  digest  bytea NOT NULL,
  PRIMARY KEY (scope, kind, key, id)
);
CREATE INDEX ids_by_expiry ON onelane.ids (scope, kind, expires) WHERE expires IS NOT NULL;
