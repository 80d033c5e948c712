package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncemongo"
)

// pieces is what one scan adds, or an order's totals.
type pieces struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

type order struct {
	Planned int64 `json:"planned" bson:"planned"`
	Input   int64 `json:"input" bson:"input"`
	Output  int64 `json:"output" bson:"output"`
}

type scan struct {
	Order  string `json:"order"`
	Pieces pieces `json:"pieces"`
}

// The key gives each order a lane, so its scans are counted in the order they came.
var countScan = onelane.Kind[scan]{Name: "count-scan", Key: func(s scan) string { return "order:" + s.Order }}

// The codes of scans that no retry would get counted.
const (
	codeOverPlan = "over_plan"
	codeIDReused = "id_reused"
)

// submit queues a scan and waits for the totals just after it. Once queued it
// is counted even if this instance dies, and a repeat finds the same job.
func (s *service) submit(ctx context.Context, id string, scanned scan) (any, error) {
	queued, err := countScan.Enqueue(ctx, s.client, scanned, onelane.WithRequestID(id))
	if err != nil {
		return nil, err
	}
	job, err := s.client.Wait(ctx, queued.ID)
	if errors.Is(err, onelane.ErrNotFound) { // a request id can outlive its job, and the receipt outlives both
		return s.add(ctx, scanned, once.Effect{Scope: countScan.Key(scanned), ID: id})
	}
	if err != nil || job.State == onelane.StateDone {
		return job.Result, err
	}
	if job.State == onelane.StateFailed && len(job.Errors) > 0 {
		switch job.Errors[len(job.Errors)-1].Code {
		case codeOverPlan:
			return nil, oncemongo.ErrOverMax
		case codeIDReused:
			return nil, once.ErrIDReused
		}
	}
	return nil, refusalError{http.StatusInternalServerError, fmt.Sprintf("the scan waits for an operator: job %s is %s", job.ID, job.State)}
}

// count may run twice for a scan: after a crash, or when Redis has lost its data
// and the scan is repeated. The receipt, which takes its scope from the job's key
// and its id from the request id, makes the second run answer as the first did.
func (s *service) count(ctx context.Context, job *onelane.Job[scan]) error {
	totals, err := s.add(ctx, job.Payload, once.Effect{})
	switch {
	case errors.Is(err, oncemongo.ErrOverMax):
		return onelane.Permanent(onelane.Coded(err, codeOverPlan))
	case errors.Is(err, once.ErrIDReused):
		return onelane.Permanent(onelane.Coded(err, codeIDReused))
	case err != nil:
		return err
	}
	return job.SetResult(totals)
}

// add counts a scan unless it has a receipt, and returns the totals just after it.
func (s *service) add(ctx context.Context, scanned scan, effect once.Effect) (pieces, error) {
	plan, err := s.findOrder(ctx, scanned.Order)
	if err != nil {
		return pieces{}, err
	}
	document := oncemongo.Document{
		Collection: s.orders.Name(),
		ID:         scanned.Order,
		Max:        once.Amounts{"input": plan.Planned, "output": plan.Planned},
	}
	effect.Amounts = once.Amounts{"input": scanned.Pieces.Input, "output": scanned.Pieces.Output}
	totals, err := s.receipts.Increment(ctx, document, effect)
	return pieces{Input: totals.Value["input"], Output: totals.Value["output"]}, err
}

func (s *service) findOrder(ctx context.Context, id string) (found order, err error) {
	err = s.orders.FindOne(ctx, bson.M{"_id": id}).Decode(&found)
	if errors.Is(err, mongo.ErrNoDocuments) {
		err = refusalError{http.StatusNotFound, "there is no such order"}
	}
	return found, err
}
