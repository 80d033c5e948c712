//go:build unix

package once_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/leasectx"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncemongo"
	"github.com/onelane-go/onelane/once/oncesql"
)

type goActor struct {
	*database
	tables    *oncesql.Store
	documents *oncemongo.Store
}

func newGoActor(t *testing.T, db *database) goActor {
	g := goActor{database: db}
	var err error
	if db.sql != nil {
		g.tables, err = oncesql.New(db.sql, db.dialect())
	} else {
		g.documents, err = oncemongo.New(db.mongo)
	}
	expect.OK(t, err)
	return g
}

type store interface {
	Migrate(ctx context.Context) error
	Prune(ctx context.Context, olderThan time.Duration) (int, error)
}

func (g goActor) store() store {
	if g.tables != nil {
		return g.tables
	}
	return g.documents
}

// item is an effect with the context of its job.
type item struct {
	effect once.Effect
	ctx    context.Context
}

func (i item) Context() context.Context { return i.ctx }

func (g goActor) make(ctx context.Context, a attempt) (answers []string) {
	var contexts []context.Context
	for _, j := range a.Jobs {
		job := &leasectx.Job{Queue: j.Queue, Kind: j.Kind, Key: j.Key, RequestID: j.RequestID, Receipts: new(sync.Map)}
		held := leasectx.Lease{Key: j.Key, EffectID: cmp.Or(j.RequestID, j.ID), Fence: j.Fence, RunFence: j.RunFence, Job: job}
		if a.Lock != nil {
			held.Key, held.Fence, held.RunFence, held.IsLock = a.Lock.Key, a.Lock.Fence, 0, true
		}
		contexts = append(contexts, context.WithValue(ctx, leasectx.ContextKey{}, held))
	}
	itemOf := func(e effect) item {
		made := item{once.Effect{Scope: e.Scope, ID: e.ID, Name: e.Name, Amounts: e.Amounts, Fenced: e.Fenced, Fence: e.Fence, By: e.By}, ctx}
		if e.Job != nil {
			held, _ := leasectx.From(contexts[*e.Job])
			job := *held.Job
			job.Step, held.Job = e.Step, &job
			made.ctx = context.WithValue(ctx, leasectx.ContextKey{}, held)
		}
		return made
	}
	for _, c := range a.Calls {
		var answer string
		var err error
		switch {
		case c.Do != nil:
			answer, err = g.do(itemOf(*c.Do), c.Max)
		case c.Adjust != nil:
			answer, err = g.adjust(itemOf(*c.Adjust), c.Reason)
		default:
			var items []item
			for _, e := range c.Batch {
				items = append(items, itemOf(e))
			}
			answer, err = g.doBatch(ctx, items)
		}
		if err != nil {
			answer = codeOf(err)
		}
		answers = append(answers, answer)
	}
	return answers
}

func (g goActor) do(i item, most int64) (string, error) {
	var result once.Result[int64]
	var err error
	qty := i.effect.Amounts["qty"]
	switch g.kind {
	case "standalone":
		order := oncemongo.Document{Collection: "orders", ID: "7"}
		if most != 0 {
			order.Max = once.Amounts{"qty": most}
		}
		totals, err := g.documents.Increment(i.ctx, order, i.effect)
		return fmt.Sprint(outcomes[totals.Duplicate], " ", totals.Value["qty"]), err
	case "mongodb":
		result, err = oncemongo.Do(i.ctx, g.documents, i.effect, func(ctx context.Context) (int64, error) { return g.add(ctx, nil, qty) })
	default:
		result, err = oncesql.Do(i.ctx, g.tables, i.effect, func(ctx context.Context, tx *sql.Tx) (int64, error) { return g.add(ctx, tx, qty) })
	}
	return describe(result), err
}

func (g goActor) doBatch(ctx context.Context, items []item) (string, error) {
	effectOf := func(i item) once.Effect { return i.effect }
	write := func(ctx context.Context, tx *sql.Tx, fresh []item) (totals []int64, err error) {
		for _, i := range fresh {
			total, err := g.add(ctx, tx, i.effect.Amounts["qty"])
			if err != nil {
				return nil, err
			}
			totals = append(totals, total)
		}
		return totals, nil
	}
	if g.tables != nil {
		results, err := oncesql.DoBatch(ctx, g.tables, items, effectOf, write)
		return describe(results...), err
	}
	results, err := oncemongo.DoBatch(ctx, g.documents, items, effectOf, func(ctx context.Context, fresh []item) ([]int64, error) { return write(ctx, nil, fresh) })
	return describe(results...), err
}

func (g goActor) adjust(i item, reason string) (string, error) {
	if g.tables != nil {
		duplicate, err := g.tables.Adjust(i.ctx, i.effect, reason, nil)
		return outcomes[duplicate], err
	}
	duplicate, err := g.documents.Adjust(i.ctx, i.effect, reason, nil)
	return outcomes[duplicate], err
}

var outcomes = map[bool]string{false: "applied", true: "duplicate"}

func describe(results ...once.Result[int64]) string {
	var words []string
	for _, result := range results {
		words = append(words, fmt.Sprint(outcomes[result.Duplicate], " ", result.Value))
	}
	return strings.Join(words, ", ")
}

func codeOf(err error) string {
	for code, refusal := range map[string]error{
		"stale_fence": once.ErrStaleFence, "id_reused": once.ErrIDReused, "invalid": once.ErrInvalid, "over_max": oncemongo.ErrOverMax,
	} {
		if errors.Is(err, refusal) {
			return code
		}
	}
	return err.Error()
}
