package compat

import (
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/engine/roster"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

// listAQuietWorker leaves a record in the registry, which the first release must work beside.
func listAQuietWorker(t *testing.T, client *onelane.Client) {
	worker, err := bridge.EngineOf(client).Roster.Beat(t.Context(), "", roster.Report{Name: "new", Queues: []string{"*"}})
	expect.OK(t, err)
	expect.OK(t, client.QuietWorker(t.Context(), worker.ID))
}
