package promonelane_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/promonelane"
	"github.com/onelane-go/onelane/sqlitestore"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "onelane")
	defer os.RemoveAll(dir)
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onelane.db"))
	if err != nil {
		log.Fatal(err)
	}

	metrics := promonelane.New()
	client, _ := onelane.New(store, onelane.Config{Observer: metrics.Observe})
	defer client.Close()
	metrics.WatchQueues(client)
	handler := metrics.Handler() // or prometheus.MustRegister(metrics)

	if _, err := client.Enqueue(ctx, onelane.JobSpec{Kind: "greet"}); err != nil {
		log.Fatal(err)
	}
	page := httptest.NewRecorder()
	handler.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.Contains(line, `"created"`) || strings.Contains(line, `"waiting"`) {
			fmt.Print(line)
		}
	}
	// Output:
	// onelane_enqueues_total{outcome="created",queue="default"} 1
	// onelane_jobs{queue="default",state="waiting"} 1
}
