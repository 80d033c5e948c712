package server

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/wire"
)

const (
	maxBody = 32 << 20
	// smallBody is the limit where no body is needed or no token is, so that strangers never take a large body's turn.
	smallBody = 8 << 10
	// Only maxLargeBodies requests at a time may read past largeBody, which bounds their memory.
	largeBody      = 256 << 10
	maxLargeBodies = 8
	maxWait        = 5 * time.Minute
)

// request is a call to a route.
type request struct {
	*http.Request
	w     http.ResponseWriter
	query url.Values
	// status is that of a successful answer, if not the usual one.
	status int

	largeBodies chan struct{}
	isLarge     bool
}

func (r *request) decode(into any) error {
	limit := int64(maxBody)
	if _, needsNone := into.(*nothing); needsNone {
		limit = smallBody
	}
	body, err := r.readBody(limit)
	if err != nil {
		return err
	}
	return wire.Decode(body, into)
}

// readBody returns an empty object in place of no body.
func (r *request) readBody(limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	var body bytes.Buffer
	reader := http.MaxBytesReader(r.w, cmp.Or(r.Body, io.ReadCloser(http.NoBody)), limit)
	_, err := io.CopyN(&body, reader, largeBody)
	if err == nil {
		select {
		case r.largeBodies <- struct{}{}:
			r.isLarge = true
		case <-time.After(writeTimeout):
			return nil, refusalf(http.StatusServiceUnavailable, "unavailable", "too many large requests are being served")
		}
		_, err = body.ReadFrom(reader)
	}
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, tooLarge(limit)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, limits.Invalid("body", "could not be read: %v", err)
	}
	if text := bytes.TrimSpace(bytes.TrimPrefix(body.Bytes(), []byte("\ufeff"))); len(text) > 0 {
		return text, nil
	}
	return []byte("{}"), nil
}

func tooLarge(limit int64) error {
	return &limits.Error{Field: "body", Problem: "is over the limit of " + strconv.FormatInt(limit, 10) + " bytes", TooLarge: true}
}

func (r *request) release() {
	if r.isLarge {
		<-r.largeBodies
	}
}

// parseQuery refuses what it does not know, since a mistyped filter would match everything.
func parseQuery(raw string, known []string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, limits.Invalid("query", "is malformed: %s", limits.Cut(err.Error(), 80))
	}
	for name, values := range query {
		if !slices.Contains(known, name) {
			return nil, limits.Invalid(limits.Cut(name, limits.MaxName), "unknown parameter; this route takes %s", cmp.Or(strings.Join(known, ", "), "none"))
		}
		if len(values) > 1 {
			return nil, limits.Invalid(name, "is given twice")
		}
	}
	return query, nil
}

func (r *request) queue() string { return r.PathValue("queue") }

func (r *request) id() string { return r.PathValue("id") }

func (r *request) page() (page onelane.Page, err error) {
	page.Cursor = r.query.Get("cursor")
	text := cmp.Or(r.query.Get("limit"), "0")
	if page.Limit, err = strconv.Atoi(text); err != nil {
		return page, limits.Invalid("limit", "%s is not a whole number", limits.Quote(text))
	}
	return page, nil
}

func (r *request) wait() (time.Duration, error) {
	wait, err := limits.ParseDuration("wait", cmp.Or(r.query.Get("wait"), "0"))
	return wait, cmp.Or(err, limits.DurationBetween("wait", wait, 0, maxWait))
}

// caller names a worker or holder that has not named itself.
func (r *request) caller() string { return hostname(r.RemoteAddr) }
