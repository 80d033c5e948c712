package gate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/sqlitestore"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func temporaryClient() (client *onelane.Client, remove func()) {
	dir := must(os.MkdirTemp("", "gate"))
	client = must(onelane.New(must(sqlitestore.Open(context.Background(), filepath.Join(dir, "onelane.db"))), onelane.Config{}))
	return client, func() {
		client.Close()
		os.RemoveAll(dir)
	}
}

func Example() {
	ctx := context.Background()
	client, remove := temporaryClient()
	defer remove()

	g := must(gate.Open(ctx, client, gate.Config{
		Name:      "llm",
		PlainKeys: true,
		Policy:    gate.PolicyPatch{Rate: onelane.Set(onelane.Rate{Count: 50, Window: time.Minute})},
	}))
	pass := must(g.Acquire(ctx, "team-a"))

	// The call goes here. Until it has ended, the key is taken in every process.
	_, err := g.TryAcquire(ctx, "team-a")
	key := must(g.Status(ctx, "team-a"))
	fmt.Println(errors.Is(err, onelane.ErrKeyBusy), key.Status, key.Load)

	fmt.Println(pass.Release())
	// Output:
	// true running 0.02
	// <nil>
}

func ExampleGate_Middleware() {
	client, remove := temporaryClient()
	defer remove()
	g := must(gate.Open(context.Background(), client, gate.Config{}))
	defer g.Close()

	inTurn := must(g.Middleware(gate.HTTPConfig{Key: gate.Header("X-Api-Key")}))
	handler := inTurn(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "your turn") }))

	for _, key := range []string{"sk-1", ""} {
		request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("X-Api-Key", key)
		handler.ServeHTTP(response, request)
		fmt.Print(response.Code, " ", response.Body)
	}
	// Output:
	// 200 your turn
	// 400 {"type":"error","error":{"type":"invalid_request_error","message":"the request has no key: header X-Api-Key is missing"}}
}

func ExampleHashKey() {
	fmt.Println(gate.HashKey("abc"))
	// Output: sha256:ba7816bf8f01cfea414140de5dae2223
}
