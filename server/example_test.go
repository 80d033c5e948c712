package server_test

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
	"github.com/onelane-go/onelane/server"
	"github.com/onelane-go/onelane/sqlitestore"
)

// The API and the dashboard can live inside your own service, under any path.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dir, err := os.MkdirTemp("", "onelane")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onelane.db"))
	if err != nil {
		log.Fatal(err)
	}
	client, err := onelane.New(store, onelane.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	api, err := server.New(client, server.Config{Token: "s3cret"})
	if err != nil {
		log.Fatal(err)
	}
	go func() { _ = api.Run(ctx) }() // upkeep and schedules
	mux := http.NewServeMux()
	mux.Handle("/onelane/", http.StripPrefix("/onelane", api))

	request := httptest.NewRequest(http.MethodPost, "/onelane/v1/queues/default/jobs", strings.NewReader(`{"kind": "greet", "key": "user:1"}`))
	request.Header.Set("Authorization", "Bearer s3cret")
	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, request)
	fmt.Println(answer.Code)
	// Output: 201
}
