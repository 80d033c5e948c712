package promonelane_test

import (
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/internal/testkit/testoutbox"
	"github.com/onelane-go/onelane/pgstore"
	"github.com/onelane-go/onelane/promonelane"
)

func TestBothOutboxesAreWatched(t *testing.T) {
	store, err := pgstore.Open(t.Context(), testenv.StartPostgres(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	client, err := onelane.New(store, onelane.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := relay.Own(client).Rows().Migrate(t.Context()); err != nil {
		t.Fatal(err)
	}
	metrics := promonelane.New()
	metrics.WatchQueues(client)
	metrics.WatchOutbox(testoutbox.New(t, client, "mail", `{"kind": "ship"}`))
	expect(t, metrics, `outbox_rows{outbox="given",state="waiting"} 1`, `outbox_rows{outbox="store",state="waiting"} 0`)
}
