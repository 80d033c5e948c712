package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/wire"
)

type outboxRowPage struct {
	Rows       []wire.OutboxRow `json:"rows"`
	NextCursor string           `json:"next_cursor"`
}

type outboxSelection struct {
	IDs  []string `json:"ids,omitempty" maxItems:"10000"`
	All  bool     `json:"all,omitempty" doc:"Every row that is set aside, in place of ids. A retry takes maybe_relayed only by its code."`
	Code string   `json:"code,omitempty" doc:"With all, only the rows that have this code."`
}

type outboxChanged struct {
	Changed int `json:"changed"`
}

// outboxesOf returns those that a server relays. It shows the first.
func outboxesOf(client *onelane.Client, config Config) (all []*relay.Outbox) {
	for _, outbox := range []*relay.Outbox{(*relay.Outbox)(config.Outbox), relay.Own(client)} {
		if outbox != nil {
			all = append(all, outbox)
		}
	}
	return all
}

func (s *Server) outboxRoutes() {
	handle(s, route{pattern: "GET /v1/outbox", id: "getOutbox", summary: "Count the rows of the outbox"},
		withOutbox(s, func(r *request, outbox *relay.Outbox, _ nothing) (wire.OutboxStats, error) {
			return outbox.Stats(r.Context())
		}))
	handle(s, route{pattern: "GET /v1/outbox/set-aside", id: "listSetAside", summary: "List the outbox's invalid and refused rows", query: []string{"limit", "cursor"}},
		withOutbox(s, listSetAside))
	handle(s, route{pattern: "POST /v1/outbox/set-aside/retry", id: "retrySetAside", summary: "Let rows that were set aside be relayed again"},
		withOutbox(s, changeSetAside(relay.Retrying)))
	handle(s, route{pattern: "POST /v1/outbox/set-aside/delete", id: "deleteSetAside", summary: "Delete rows that were set aside"},
		withOutbox(s, changeSetAside(relay.Deleting)))
}

var errNoOutbox = fmt.Errorf("this server's outbox: %w", onelane.ErrNotFound)

func withOutbox[In, Out any](s *Server, answer func(*request, *relay.Outbox, In) (Out, error)) func(*request, In) (Out, error) {
	return func(r *request, in In) (out Out, err error) {
		if len(s.outboxes) == 0 {
			return out, errNoOutbox
		}
		out, err = answer(r, s.outboxes[0], in)
		switch {
		case errors.Is(err, relay.ErrNoTables):
			err = fmt.Errorf("%w: %w", errNoOutbox, relay.ErrNoTables)
		case err != nil && onelane.ErrorCode(err) == "":
			err = refusalf(http.StatusServiceUnavailable, "unavailable", "the outbox's database: %v", err)
		}
		return out, err
	}
}

// hasOutbox is false for a store's own until its tables are made.
func (s *Server) hasOutbox(ctx context.Context) bool {
	return s.config.Outbox != nil || len(s.outboxes) > 0 && s.engine.Try(ctx, s.outboxes[0].Rows().Check) == nil
}

func listSetAside(r *request, outbox *relay.Outbox, _ nothing) (outboxRowPage, error) {
	page, err := r.page()
	if err != nil {
		return outboxRowPage{}, err
	}
	rows, next, err := outbox.Rows().List(r.Context(), page)
	return outboxRowPage{rows, next}, err
}

func changeSetAside(change relay.Change) func(*request, *relay.Outbox, outboxSelection) (outboxChanged, error) {
	return func(r *request, outbox *relay.Outbox, chosen outboxSelection) (done outboxChanged, err error) {
		switch {
		case chosen.All == (chosen.IDs != nil):
			err = limits.Invalid("ids", "give either these or all")
		case chosen.All:
			chosen.IDs, _, err = outbox.Rows().Matching(r.Context(), chosen.Code, change)
		case chosen.Code != "":
			err = limits.Invalid("code", "goes only with all")
		}
		if err == nil {
			done.Changed, err = change.Apply(outbox.Rows(), r.Context(), chosen.IDs)
		}
		return done, err
	}
}
