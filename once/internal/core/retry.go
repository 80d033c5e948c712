package core

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	retryFor = time.Minute
	maxPause = 100 * time.Millisecond
)

// ErrConflict means that an attempt lost a race and changed nothing.
var ErrConflict = errors.New("conflict with another writer")

// Retry repeats attempt for as long as it returns ErrConflict, up to a minute.
func Retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	deadline := time.Now().Add(retryFor)
	for pause := time.Millisecond; ; pause = min(2*pause, maxPause) {
		value, err := attempt()
		if !errors.Is(err, ErrConflict) {
			return value, err
		}
		if time.Now().After(deadline) {
			return value, fmt.Errorf("once: gave up after %v: %w", retryFor, err)
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return value, fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}
