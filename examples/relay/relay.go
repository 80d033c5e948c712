package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
)

const (
	maxBody = 8 << 20
	maxCall = 10 * time.Minute
)

type relay struct {
	gate     *gate.Gate
	upstream *url.URL
	tokens   map[string]string // by the account's name, which is all that the store sees
}

func parseAccounts(list string) (map[string]string, error) {
	tokens := map[string]string{}
	for account := range strings.SplitSeq(list, ",") {
		name, token, _ := strings.Cut(strings.TrimSpace(account), "=")
		if name == "" || token == "" {
			return nil, errors.New("RELAY_ACCOUNTS must be a list such as first=KEY1,second=KEY2")
		}
		tokens[name] = token
	}
	return tokens, nil
}

func newRelay(ctx context.Context, client *onelane.Client, upstream string, tokens map[string]string, rate onelane.Rate) (*relay, error) {
	target, err := url.Parse(upstream)
	if err != nil || target.Host == "" {
		return nil, errors.New("-upstream must be a URL")
	}
	g, err := gate.Open(ctx, client, gate.Config{Name: "relay", PlainKeys: true, Policy: gate.PolicyPatch{Rate: onelane.Set(rate)}})
	return &relay{g, target, tokens}, err
}

func (s *relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Only once the body has been read does net/http notice a caller who leaves the line.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	account := s.leastBusy(r.Context())
	pass, err := s.gate.Acquire(r.Context(), account)
	if busy, ok := errors.AsType[*gate.BusyError](err); ok {
		w.Header().Set("Retry-After", strconv.Itoa(int(busy.RetryAfter/time.Second)+1))
		http.Error(w, "every account is busy", http.StatusTooManyRequests)
		return
	} else if err != nil {
		http.Error(w, "the relay is unavailable", http.StatusServiceUnavailable)
		return
	}
	defer func() {
		if err := pass.Release(); err != nil {
			log.Printf("release %s: %v", account, err)
		}
	}()
	s.forward(w, r, s.tokens[account], pass)
}

// leastBusy prefers an account that is not held, then the shortest line, then the lowest load.
func (s *relay) leastBusy(ctx context.Context) string {
	names := slices.Collect(maps.Keys(s.tokens))
	rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] }) // so that a burst spreads over equals
	accounts, err := s.gate.Statuses(ctx, names...)
	if err != nil {
		return names[0] // the store is down, and Acquire will pace locally
	}
	is := func(account gate.KeyInfo, status gate.KeyStatus) int {
		if account.Status == status {
			return 1
		}
		return 0
	}
	least := slices.MinFunc(accounts, func(a, b gate.KeyInfo) int {
		return cmp.Or(
			is(a, gate.KeyHeld)-is(b, gate.KeyHeld),
			a.Waiting+is(a, gate.KeyRunning)-b.Waiting-is(b, gate.KeyRunning),
			cmp.Compare(a.Load, b.Load),
		)
	})
	return names[slices.Index(accounts, least)] // its Key may be a hash
}

func (s *relay) forward(w http.ResponseWriter, r *http.Request, token string, pass *gate.Pass) {
	ctx, cancel := context.WithTimeout(pass.Context(), maxCall)
	defer cancel()
	proxy := httputil.ReverseProxy{
		Rewrite: func(call *httputil.ProxyRequest) {
			call.SetURL(s.upstream)
			call.Out.Header.Set("Authorization", "Bearer "+token)
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusTooManyRequests {
				return pass.Hold(gate.RetryAfter(response.Header))
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}
