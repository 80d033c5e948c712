package engine

import (
	"context"
	"errors"
	"github.com/onelane-go/onelane/internal/store"
	"time"
)

var errPending = errors.New("engine is not built yet")
var ErrUnhandled = errors.New("no handler")

const (
	MaxOutageWindow = 5 * time.Minute
	DefaultLease    = 30 * time.Second
	MaxFenceFloor   = 1 << 52
)

type senderPool struct{}
type waiters struct{}
type Body struct {
	Kind                                                         string
	Payload                                                      []byte
	Metadata                                                     map[string]string
	MaxAttempts                                                  int
	BackoffFixed                                                 bool
	Timeout, BackoffDelay, BackoffMax, DedupWindow, DedupMaxWait time.Duration
}

func (b *Body) Encode() []byte       { return nil }
func (b *Body) Decode([]byte) error  { return errPending }
func (b *Body) Digest() (d [16]byte) { return }

type Entry struct {
	Queue string
	Job   store.NewJob
	Code  store.Code
	Ref   store.Ref
	Err   error
}
type Claim struct {
	*store.Claimed
	Body      Body
	Worker    string
	StartedAt time.Time
	Lease     time.Duration
}

func (c *Claim) Ref() (r store.Ref) { return }

type Attempt struct {
	context.Context
	Claim
}

func (a *Attempt) SetProgress([]byte) error { return errPending }
func (a *Attempt) SetResult([]byte) error   { return errPending }

type WorkerConfig struct {
	Queues       []string
	Concurrency  int
	Lease, Grace time.Duration
	Drain        bool
}
type Failure struct {
	Permanent bool
	RetryIn   *time.Duration
	Code      string
}
type SnoozeError struct {
	error
	Delay time.Duration
}

func Advise(err error, _ func(*Failure)) error { return err }
func CheckLease(time.Duration) error           { return nil }
func ParseID(string) (r store.Ref, err error)  { return r, errPending }

type Filter struct {
	Queue, Key, Kind string
	State            store.State
}
type Batch struct {
	Partition store.Partition
	IDs       []store.ID
}
type Queue struct {
	Name       string
	Partitions int
}
type Lane struct {
	store.KeyStatus
	Partition  store.Partition
	Queue      *store.Stats
	HeadWorker string
	HeadDueAt  time.Time
}
type c = context.Context

func (e *Engine) Try(ctx c, f func(c) error) error                 { return f(ctx) }
func (e *Engine) Enqueue(c, []Entry) error                         { return errPending }
func (e *Engine) Work(c, WorkerConfig, func(*Attempt) error) error { return errPending }
func (e *Engine) Job(c, store.Ref) (*store.Job, error)             { return nil, errPending }
func (e *Engine) Wait(c, store.Ref) (*store.Job, error)            { return nil, errPending }
func (e *Engine) List(c, Filter, string, int, func(store.Partition, *store.Job) error) (string, error) {
	return "", errPending
}
func (e *Engine) Change(c, store.Partition, store.Action, []store.ID) ([]store.Answer, error) {
	return nil, errPending
}
func (e *Engine) Select(c, Filter, store.Action) ([]Batch, error)           { return nil, errPending }
func (e *Engine) Check(c, bool, func(store.Partition, store.Finding)) error { return errPending }
func (e *Engine) RaiseFence(c, int64, []string) error                       { return errPending }
func (e *Engine) Queues(c) ([]Queue, error)                                 { return nil, errPending }
func (e *Engine) FindQueue(c, string) (q Queue, err error)                  { return q, errPending }
func (e *Engine) QueueStats(c, Queue) (s store.Stats, err error)            { return s, errPending }
func (e *Engine) ConfigureQueue(c, string, store.Fields) error              { return errPending }
func (e *Engine) ConfigureKeys(c, string, []string, store.Fields) error     { return errPending }
func (e *Engine) Lane(c, Queue, string) (l Lane, err error)                 { return l, errPending }
func (e *Engine) Lanes(c, Queue, string, int) ([]Lane, string, error)       { return nil, "", errPending }
