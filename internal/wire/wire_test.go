package wire_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/wire"
)

const payload = `{"big": 12345678901234567890.10, "html": "<a&b>", "twice": 1, "twice": [], "é": "\u00e9"}`

func decode[T any](t *testing.T, text string) (shape T) {
	t.Helper()
	if err := wire.Decode([]byte(text), &shape); err != nil {
		t.Fatalf("Decode(%s): %v", text, err)
	}
	return shape
}

func TestNewJobBecomesASpec(t *testing.T) {
	for text, want := range map[string]onelane.JobSpec{
		`{"kind": "consume", "payload": ` + payload + `, "key": "order:7", "delay": "1d12h", "priority": -3, "request_id": "r",
		  "metadata": {"a": "b", "c": null}, "exclusive": true, "dedup": {"id": "x", "mode": "debounce", "window": "2s", "max_wait": "1m"},
		  "max_attempts": 4, "backoff": {"type": "fixed", "delay": "250ms", "max": "1h"}, "timeout": "30m", "expires_in": "7d"}`: {
			Kind: "consume", Payload: json.RawMessage(payload), Key: "order:7", Delay: 36 * time.Hour, Priority: -3, RequestID: "r",
			Metadata: map[string]string{"a": "b"}, Exclusive: true,
			Dedup:       onelane.Dedup{ID: "x", Mode: onelane.DedupDebounce, Window: 2 * time.Second, MaxWait: time.Minute},
			MaxAttempts: 4, Backoff: onelane.Backoff{Type: onelane.BackoffFixed, Delay: 250 * time.Millisecond, Max: time.Hour},
			Timeout: 30 * time.Minute, ExpiresIn: 168 * time.Hour,
		},
		`{"run_at": "2030-01-31 10:00:00+01:00", "held": true}`:   {RunAt: time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC), Held: true},
		`{"run_at": "2030-01-31T10:00:00+0100", "priority": 2.0}`: {RunAt: time.Date(2030, 1, 31, 9, 0, 0, 0, time.UTC), Priority: 2},
		`{"expires_in": "Never", "delay": 0}`:                     {ExpiresIn: onelane.Never},
		`{"backoff": {"delay": "0s"}}`:                            {Backoff: onelane.Backoff{Delay: time.Microsecond}},
		`{"key": null, "delay": null, "run_at": null, "dedup": null, "backoff": null, "max_attempts": null, "metadata": null}`: {},
	} {
		got, err := decode[wire.NewJob](t, text).Spec("")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, difference:\n%s", text, err, diff)
		}
	}
	for _, zero := range []string{`{"max_attempts": 0}`, `{"timeout": 0}`, `{"expires_in": "0s"}`, `{"backoff": {"max": "0"}}`} {
		if _, err := decode[wire.NewJob](t, zero).Spec(""); !errors.Is(err, onelane.ErrInvalid) {
			t.Errorf("%s: got %v, want ErrInvalid rather than the default", zero, err)
		}
	}
}

func TestDecodeNamesTheField(t *testing.T) {
	type body struct {
		wire.NewJob
		Jobs  []wire.NewJob   `json:"jobs"`
		Queue wire.QueuePatch `json:"queue"`
	}
	long := strings.Repeat("9", 10_000)
	for text, want := range map[string]string{
		``:                                      "body: is malformed",
		`{} {}`:                                 "body: is malformed",
		`[]`:                                    "body: must be an object, not an array",
		`null`:                                  "body: must be an object, not null",
		`{"Kind": "a"}`:                         "Kind: unknown field; did you mean kind?",
		`{"dedup": {"ttl": 1}}`:                 "dedup.ttl: unknown field; the fields are id, max_wait, mode, window",
		`{"\u001b[2J": 1}`:                      `"\x1b[2J": unknown field`,
		`{"key": "a", "key": "b"}`:              "key: is given twice",
		`{"key": 7}`:                            "key: must be a string, not 7",
		`{"priority": "1"}`:                     "priority: must be a whole number, not a string",
		`{"priority": 1.5}`:                     "priority: must be a whole number, not 1.5",
		`{"held": 1}`:                           "held: must be true or false, not 1",
		`{"delay": 5}`:                          `delay: "5" is not a duration: add a unit, as in 5ms or 5s`,
		`{"delay": "-5s"}`:                      `delay: "-5s" is not a duration`,
		`{"run_at": "2030-01-31T09:00:00"}`:     `run_at: "2030-01-31T09:00:00" is not a time with an offset`,
		`{"metadata": {"n": 1}}`:                "metadata.n: must be a string",
		"{\"metadata\": {\"\xff\": \"\"}}":      "metadata.\"\ufffd\": the name is not valid UTF-8",
		`{"jobs": {}}`:                          "jobs: must be an array, not an object",
		`{"jobs": [{}, {"dedup": {"id": []}}]}`: "jobs[1].dedup.id: must be a string, not an array",
		`{"queue": {"rate": "fast"}}`:           `queue.rate: "fast" is not a rate`,
		`{"queue": {"rate": 60}}`:               `queue.rate: must be a string, not 60`,
		`{"queue": {"paused": "yes"}}`:          "queue.paused: must be true or false",
		`{"queue": {"key_policy": {"min_delay": 3}}}`: `queue.key_policy.min_delay: "3" is not a duration`,
		`{"priority": ` + long + `}`:                  "priority: must be a whole number",
		`{"delay": "` + long + `"}`:                   "delay: ",
		`{"` + long + `": 1}`:                         `"999`,
	} {
		got := wire.ErrorOf(wire.Decode([]byte(text), new(body)))
		if got == nil || got.Code != "invalid" || !strings.HasPrefix(got.Detail, want) || !strings.HasPrefix(got.Detail, got.Field+": ") || len(got.Detail) > 400 {
			t.Errorf("%.60s: got %+v, want %s", text, got, want)
		}
	}
}

func TestPatchKeepsSetsAndResets(t *testing.T) {
	got := decode[wire.QueuePatch](t, `{"paused": false, "rate": null, "retention": null,
		"key_policy": {"rate": "60/1m", "min_delay": "0", "max_delay": null}}`).Patch()
	want := onelane.QueuePatch{
		Paused: onelane.Set(false), Rate: onelane.Reset[onelane.Rate](),
		Retention: onelane.RetentionPatch{
			DoneAge: onelane.Reset[time.Duration](), DoneCount: onelane.Reset[int](),
			FailedAge: onelane.Reset[time.Duration](), FailedCount: onelane.Reset[int](),
		},
		KeyPolicy: onelane.PolicyPatch{
			Rate: onelane.Set(onelane.Rate{Count: 60, Window: time.Minute}), MinDelay: onelane.Set[time.Duration](0), MaxDelay: onelane.Reset[time.Duration](),
		},
	}
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestShapesReadBack(t *testing.T) {
	at := time.Date(2030, 1, 31, 10, 0, 0, 0, time.FixedZone("", 3600))
	for want, shape := range map[string]any{
		`"payload":{"big":12345678901234567890.10,"html":"<a&b>","twice":1,"twice":[],"é":"\u00e9"},`: wire.JobOf(onelane.JobInfo{Payload: json.RawMessage(payload)}),
		`"progress":null,"result":null,"errors":[],`:                                                  wire.JobOf(onelane.JobInfo{Result: json.RawMessage{}}),
		`"timeout":"1h30m","expires_in":"7d","created_at":"2030-01-31T09:00:00Z"}`: wire.JobOf(onelane.JobInfo{
			Timeout: 90 * time.Minute, ExpiresIn: 168 * time.Hour, CreatedAt: at,
		}),
		`"overrides":{"min_delay":"2s"}}`: wire.KeyOf(onelane.KeyInfo{Overrides: onelane.PolicyPatch{MinDelay: onelane.Set(2 * time.Second)}}),
		`{"error":{"code":"key_busy","detail":"no: key is busy with job j","active_job_id":"j"}}`: wire.EnqueuedOf(onelane.EnqueueResult{
			Err: fmt.Errorf("no: %w", &onelane.KeyBusyError{ActiveJobID: "j"}),
		}),
		`{"id":"j","outcome":"created"}`: wire.EnqueuedOf(onelane.EnqueueResult{ID: "j", Outcome: onelane.Created}),
	} {
		if got, err := wire.Marshal(shape); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("got %s, error %v; want it to hold %s", got, err, want)
		}
	}
}
