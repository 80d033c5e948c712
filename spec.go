package onelane

import (
	"encoding/json"
	"time"
)

// JobSpec is a job to enqueue. Only Kind is required.
type JobSpec struct {
	// Queue is DefaultQueue if empty.
	Queue string
	// Kind chooses the handler.
	Kind string
	// Payload is any JSON value. It reaches the handler byte for byte.
	Payload json.RawMessage
	// Key names the job's lane. Jobs with no key run in no fixed order.
	Key string
	// Metadata travels beside the payload, for trace ids and the like: 16 KiB at most.
	Metadata map[string]string

	// Delay, RunAt and Held each keep the job out of its lane for a while; set
	// at most one. Delay follows the store's clock. A held job waits for [Client.Promote].
	Delay time.Duration
	RunAt time.Time
	Held  bool
	// Priority, from -100 to 100, puts higher first. It never reorders a lane.
	Priority int

	// RequestID makes the enqueue safe to repeat: within Config.RequestIDWindow
	// the same id on the same queue and key is answered with the first job.
	RequestID string
	// Dedup turns away or merges jobs that mean the same work.
	Dedup Dedup
	// Exclusive refuses the job with ErrKeyBusy while its key has an unfinished job.
	Exclusive bool

	// MaxAttempts is how many errors, panics and timeouts fail the job: 10 if zero.
	MaxAttempts int
	Backoff     Backoff
	// Timeout limits each attempt: 30 minutes if zero.
	Timeout time.Duration
	// ExpiresIn cancels a job that has not started this long after it was due
	// (or enqueued, if held). Zero is 7 days for exclusive and held jobs, and
	// Never for others.
	ExpiresIn time.Duration
}

// Never is the ExpiresIn that lets a job wait without end.
const Never time.Duration = -1

// Dedup lets one job at a time own an id, within a queue and key.
type Dedup struct {
	ID string
	// Mode is DedupUnique if empty.
	Mode DedupMode
	// Window is required for DedupThrottle, and optional for DedupDebounce.
	Window time.Duration
	// MaxWait caps how long DedupDebounce can postpone a job. Zero is no cap.
	MaxWait time.Duration
}

// DedupMode says what becomes of a second job with the same id. Any letter case is accepted.
type DedupMode string

// The modes of deduplication.
const (
	// DedupUnique makes it a duplicate until the owner finishes.
	DedupUnique DedupMode = "unique"
	// DedupThrottle makes it a duplicate for Window after the owner was accepted.
	DedupThrottle DedupMode = "throttle"
	// DedupDebounce gives its kind, payload and options to an owner that has not
	// started, and postpones the owner to Window from now. With no key, the id is the key.
	DedupDebounce DedupMode = "debounce"
)

// Backoff is the pause before a job that has failed runs again.
type Backoff struct {
	// Type is BackoffExponential if empty.
	Type BackoffType
	// Delay is the first pause: 1 second if zero.
	Delay time.Duration
	// Max caps an exponential pause. Zero is 1 hour, or Delay if that is longer.
	Max time.Duration
}

// BackoffType says how pauses grow. Any letter case is accepted.
type BackoffType string

// The types of backoff.
const (
	// BackoffExponential doubles each pause, and adds up to a quarter at random.
	BackoffExponential BackoffType = "exponential"
	// BackoffFixed pauses for exactly Delay each time.
	BackoffFixed BackoffType = "fixed"
)

// Option sets a field of the job that a Kind enqueues. [JobSpec] describes each.
type Option func(*JobSpec)

// WithQueue overrides the kind's queue.
func WithQueue(queue string) Option { return func(s *JobSpec) { s.Queue = queue } }

// WithKey overrides the key that the kind derives.
func WithKey(key string) Option { return func(s *JobSpec) { s.Key = key } }

// WithDelay makes the job due after d. It replaces an earlier WithRunAt or WithHeld.
func WithDelay(d time.Duration) Option {
	return func(s *JobSpec) { s.Delay, s.RunAt, s.Held = d, time.Time{}, false }
}

// WithRunAt makes the job due at t. It replaces an earlier WithDelay or WithHeld.
func WithRunAt(t time.Time) Option {
	return func(s *JobSpec) { s.Delay, s.RunAt, s.Held = 0, t, false }
}

// WithHeld keeps the job until it is promoted. It replaces an earlier WithDelay or WithRunAt.
func WithHeld() Option {
	return func(s *JobSpec) { s.Delay, s.RunAt, s.Held = 0, time.Time{}, true }
}

// WithPriority sets the priority, from -100 to 100. Higher runs first.
func WithPriority(priority int) Option { return func(s *JobSpec) { s.Priority = priority } }

// WithRequestID makes the enqueue safe to repeat.
func WithRequestID(id string) Option { return func(s *JobSpec) { s.RequestID = id } }

// WithDedup deduplicates the job.
func WithDedup(dedup Dedup) Option { return func(s *JobSpec) { s.Dedup = dedup } }

// WithExclusive refuses the job while its key has an unfinished one.
func WithExclusive() Option { return func(s *JobSpec) { s.Exclusive = true } }

// WithMaxAttempts sets how many errors, panics and timeouts fail the job.
func WithMaxAttempts(n int) Option { return func(s *JobSpec) { s.MaxAttempts = n } }

// WithBackoff sets the pause between attempts.
func WithBackoff(backoff Backoff) Option { return func(s *JobSpec) { s.Backoff = backoff } }

// WithTimeout limits each attempt.
func WithTimeout(d time.Duration) Option { return func(s *JobSpec) { s.Timeout = d } }

// WithExpiresIn cancels the job if it has not started d after it was due.
func WithExpiresIn(d time.Duration) Option { return func(s *JobSpec) { s.ExpiresIn = d } }

// WithMetadata adds one entry to the job's metadata.
func WithMetadata(name, value string) Option {
	return func(s *JobSpec) {
		if s.Metadata == nil {
			s.Metadata = map[string]string{}
		}
		s.Metadata[name] = value
	}
}
