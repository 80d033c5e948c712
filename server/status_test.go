package server_test

import (
	"net/http"
	"testing"

	"github.com/onelane-go/onelane/server"
)

func TestOnlyTheRoutesForProbesIgnoreAQuery(t *testing.T) {
	t.Parallel()
	s := onSQLite(t, server.Config{Metrics: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})})
	for _, path := range []string{"/healthz", "/metrics", "/openapi.json"} {
		s.get(path + "?_=1700000000&_=2;x").is(200)
	}
	s.get("/v1/info?_=1").refused(400, "invalid")
}
