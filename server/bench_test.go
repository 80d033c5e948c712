package server_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/internal/testkit/teststore"
	"github.com/onelane-go/onelane/promonelane"
	"github.com/onelane-go/onelane/server"
)

// BenchmarkJobsOverHTTP is the server's part in the whole life of 100 jobs, with metrics on as in `onelane serve`.
func BenchmarkJobsOverHTTP(b *testing.B) {
	store, err := teststore.Open(b.Context(), testenv.StartRedis(b).URL())
	if err != nil {
		b.Fatal(err)
	}
	client, _ := onelane.New(store, onelane.Config{Observer: promonelane.New().Observe})
	defer client.Close()
	api, _ := server.New(client, server.Config{})
	post := func(path, body string) string {
		recorder := httptest.NewRecorder()
		api.ServeHTTP(recorder, httptest.NewRequestWithContext(b.Context(), http.MethodPost, "http://localhost"+path, strings.NewReader(body)))
		if recorder.Code != http.StatusOK {
			b.Fatal(recorder.Body)
		}
		return recorder.Body.String()
	}
	jobs := make([]string, 100)
	for i := range jobs {
		jobs[i] = fmt.Sprintf(`{"queue":"q","kind":"consume","key":"order:%d","payload":{"order":"order:%[1]d","units":3,"note":"%s"}}`, i, strings.Repeat("x", 50))
	}
	var endings []string
	b.ReportAllocs()
	for seq := 1; b.Loop(); seq++ {
		post("/v1/enqueue", batchOf(seq, jobs...))
		claimed := strings.Split(post("/v1/exchange", numbered(seq, list("settle", endings...), claimOf(100, "q"))), `{"id"`)[1:]
		endings = endings[:0]
		for _, job := range claimed {
			lease, _, _ := strings.Cut(job, `"queue"`)
			endings = append(endings, `{"id"`+lease+`"outcome":"done"}`)
		}
	}
}
