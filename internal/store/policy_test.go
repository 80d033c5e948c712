package store

import (
	"maps"
	"testing"
	"time"
)

func TestPatchedSetsAndRemovesFieldsOfACopy(t *testing.T) {
	fields := Fields{Paused: "1", Halt: "1", Label: "kept"}
	before := maps.Clone(fields)
	got := fields.Patched(Fields{Paused: "0", Halt: "", Concurrency: "2", MaxBacklog: ""})
	if want := (Fields{Paused: "0", Label: "kept", Concurrency: "2"}); !maps.Equal(got, want) {
		t.Errorf("patched to %v, want %v", got, want)
	}
	if !maps.Equal(fields, before) {
		t.Errorf("the original became %v", fields)
	}
}

func TestOnlyAnAbsentFieldFallsBack(t *testing.T) {
	fields := Fields{DoneCount: "0", DoneAge: "1500000"}
	if got := fields.Int(DoneCount, DefaultDoneCount); got != 0 {
		t.Errorf("a count of zero reads as %d", got)
	}
	if got := fields.Duration(DoneAge, DefaultDoneAge); got != 1500*time.Millisecond {
		t.Errorf("an age of 1.5 s reads as %v", got)
	}
	if got := fields.Duration(FailedAge, DefaultFailedAge); got != DefaultFailedAge {
		t.Errorf("an absent age reads as %v", got)
	}
}
