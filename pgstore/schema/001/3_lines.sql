
-- A key of a lock or a gate that has a holder, waiters or a hold.
CREATE TABLE onelane.lines (
  scope     bigint,
  key       bytea,
  review_at bigint, -- when its lease or its hold ends
  record    bytea NOT NULL,
  PRIMARY KEY (scope, key)
);
CREATE INDEX lines_to_review ON onelane.lines (scope, review_at) WHERE review_at IS NOT NULL;

CREATE TABLE onelane.waiters (
  scope    bigint,
  ticket   bytea,
  key      bytea NOT NULL,
  side     bigint NOT NULL, -- 1 for those that skip a gate's line
  place    bigint,          -- one more than that of the last waiter when it joined
  deadline bigint,
  record   bytea NOT NULL,
  PRIMARY KEY (scope, ticket)
);
CREATE INDEX waiters_in_order ON onelane.waiters (scope, key, side, place) WHERE place IS NOT NULL;
CREATE INDEX waiters_by_deadline ON onelane.waiters (scope, deadline) WHERE deadline IS NOT NULL;
