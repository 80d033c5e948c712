package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncemongo"
)

const (
	answerTime = 30 * time.Second
	maxBody    = 1 << 10
	maxPieces  = 1_000_000_000
)

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("PUT /orders/{order}", route(s.plan))
	mux.Handle("GET /orders/{order}", route(s.show))
	mux.Handle("PUT /orders/{order}/scans/{scan}", route(s.scan))
	return mux
}

// plan creates an order or changes its plan. It sets single fields, since
// replacing the document would drop the receipts that are kept in it.
func (s *service) plan(r *http.Request) (any, error) {
	var body struct {
		Planned int64 `json:"planned"`
	}
	if err := decode(r, &body); err != nil {
		return nil, err
	}
	if body.Planned < 1 || body.Planned > maxPieces {
		return nil, refusalError{http.StatusBadRequest, "planned must be from 1 to 1,000,000,000"}
	}
	update := bson.M{"$set": bson.M{"planned": body.Planned}, "$setOnInsert": pieces{}}
	if _, err := s.orders.UpdateByID(r.Context(), r.PathValue("order"), update, options.UpdateOne().SetUpsert(true)); err != nil {
		return nil, err
	}
	return s.show(r)
}

func (s *service) show(r *http.Request) (any, error) {
	return s.findOrder(r.Context(), r.PathValue("order"))
}

func (s *service) scan(r *http.Request) (any, error) {
	scanned := scan{Order: r.PathValue("order")}
	if err := decode(r, &scanned.Pieces); err != nil {
		return nil, err
	}
	if p := scanned.Pieces; p == (pieces{}) || min(p.Input, p.Output) < 0 || max(p.Input, p.Output) > maxPieces {
		return nil, refusalError{http.StatusBadRequest, "a scan needs an input or an output from 1 to 1,000,000,000"}
	}
	if _, err := s.findOrder(r.Context(), scanned.Order); err != nil {
		return nil, err
	}
	return s.submit(r.Context(), r.PathValue("scan"), scanned)
}

func decode(r *http.Request, body any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return refusalError{http.StatusBadRequest, "cannot read the body: " + err.Error()}
	}
	return nil
}

// refusalError is an answer that repeating the request will not change.
type refusalError struct {
	status int
	why    string
}

func (e refusalError) Error() string { return e.why }

// route is a handler that returns what to answer as JSON.
type route func(*http.Request) (any, error)

func (handle route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), answerTime)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	answer, err := handle(r)
	var refused refusalError
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // a scanner that has left asks again
	case errors.As(err, &refused):
		http.Error(w, refused.why, refused.status)
	case errors.Is(err, oncemongo.ErrOverMax):
		http.Error(w, "the scan would take the order past its plan", http.StatusConflict)
	case errors.Is(err, onelane.ErrRequestIDReused), errors.Is(err, once.ErrIDReused):
		http.Error(w, "this scan was sent before with other numbers", http.StatusUnprocessableEntity)
	case errors.Is(err, onelane.ErrInvalid), errors.Is(err, onelane.ErrTooLarge):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		log.Print(err)
		http.Error(w, "the outcome is unknown; send the same request again", http.StatusServiceUnavailable)
	}
}
