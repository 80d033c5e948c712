package pgstore

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/wake"
)

const (
	// listenCheck is how long a silent connection is trusted, and how long its server then has to answer.
	listenCheck  = 5 * time.Second
	relistenRest = 250 * time.Millisecond

	// Behind a pooler the table hints is read instead.
	hintPoll  = 10 * time.Millisecond
	quietPoll = 50 * time.Millisecond
)

// selectMessages begins with the message last seen, or else with the latest.
var selectMessages = newStatement(`SELECT serial, CASE WHEN serial > $1 THEN message END FROM onelane.hints
	WHERE serial >= least($1, (SELECT max(serial) FROM onelane.hints)) ORDER BY serial`)

// followHints passes on the hints of other processes, from the first watch until the store is closed.
func (db *database) followHints() {
	if !db.AwaitWatch() {
		return
	}
	for db.life.Err() == nil {
		listener, err := db.takeListener()
		switch {
		case err != nil:
		case listener == nil:
			db.Poll(hintPoll, quietPoll, db.hintsSince)
		default:
			db.listen(listener)
		}
		wake.Sleep(db.life, relistenRest)
	}
}

// takeListener takes a connection out of the pool, or returns nil if a pooler stands behind it.
func (db *database) takeListener() (listener *pgx.Conn, err error) {
	ctx, cancel := context.WithTimeout(db.life, listenCheck)
	defer cancel()
	err = db.withConn(ctx, func(c *conn) {
		if !c.session.shared {
			listener = c.pooled.Hijack()
		}
	})
	return listener, err
}

// listen returns when the connection has failed.
func (db *database) listen(listener *pgx.Conn) {
	defer listener.Close(db.life)
	within := func(work func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(db.life, listenCheck)
		defer cancel()
		return work(ctx)
	}
	subscribe := func(ctx context.Context) error {
		if err := refuseStandby(ctx, listener.PgConn()); err != nil {
			return err
		}
		return listener.PgConn().Exec(ctx, `LISTEN "`+db.schema+`"`).Close()
	}
	receive := func(ctx context.Context) error {
		notification, err := listener.WaitForNotification(ctx)
		if notification != nil {
			topics := db.topicsIn(notification.Payload)
			db.Wake(topics)
			db.publisher.heard(topics)
		} else if err == nil { // the pool's owner takes notifications for itself
			db.WakeAll()
		}
		return err
	}
	err := within(subscribe)
	if err == nil {
		db.WakeAll()
	}
	for err == nil {
		err = within(receive)
		if errors.Is(err, context.DeadlineExceeded) {
			err = within(subscribe)
		}
	}
}

// topicsIn returns those of a message, unless this store has sent it.
func (db *database) topicsIn(message string) []store.Topic {
	lines := strings.Split(message, "\n")
	if lines[0] == db.publisher.origin {
		return nil
	}
	return collect(lines[1:], func(line string) store.Topic { return store.Topic(line) })
}

func (db *database) hintsSince(seen int64) (hinted sqlstore.Hinted, err error) {
	ctx, cancel := context.WithTimeout(db.life, listenCheck)
	defer cancel()
	var rows []row
	err = db.withConn(ctx, func(c *conn) { rows = query(c, selectMessages, wholeRow, seen) })
	if err != nil {
		wake.Sleep(db.life, relistenRest)
	}
	for _, r := range rows {
		hinted.Latest, hinted.Topics = r.int(0), append(hinted.Topics, db.topicsIn(r.text(1))...)
	}
	db.publisher.heard(hinted.Topics)
	hinted.Missed = hinted.Latest < seen || len(rows) > 0 && rows[0].int(0) > seen+1 // a crash empties the table
	return hinted, err
}
