package workers

import (
	"context"
	"sync"

	"github.com/onelane-go/onelane/internal/engine/calls"
)

// remoteSender lets one request of a sender be served at a time. A try whose
// connection broke unnoticed would else go on waiting, and claim jobs for nobody.
type remoteSender struct {
	serving sync.Mutex

	mu      sync.Mutex
	seq     int64
	resent  bool
	endWait context.CancelFunc
}

// enter ends the wait of the request before, and returns once that has been answered.
func (s *remoteSender) enter(request calls.Numbered, resent bool, endWait context.CancelFunc) (leave func(), err error) {
	s.mu.Lock()
	if request.Seq < s.seq || request.Seq == s.seq && s.resent && !resent {
		s.mu.Unlock()
		return nil, request.Overtaken()
	}
	if s.endWait != nil {
		s.endWait()
	}
	s.seq, s.resent, s.endWait = request.Seq, resent, endWait
	s.mu.Unlock()
	s.serving.Lock()
	return s.serving.Unlock, nil
}
