package calls

import (
	"cmp"
	"errors"
	"strconv"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

const (
	// shortestSender is too long to be chosen twice at random.
	shortestSender = 16
	maxSeq         = 1<<32 - 1
	// checksumBits fit below a number in the 53 that a store keeps.
	checksumBits = 20
)

// Numbered names a request of another process, which may send it again, to any server.
type Numbered struct {
	Sender string
	Seq    int64
}

// Check refuses a sender that others may have chosen too, and a number out of range.
func (n Numbered) Check() error {
	if len(n.Sender) < shortestSender {
		return limits.Invalid("sender", "must be %d or more random characters", shortestSender)
	}
	return cmp.Or(limits.OptionalKey("sender", n.Sender), limits.Between("seq", n.Seq, 1, maxSeq))
}

// Call names one of the request's calls to a partition: the nth that has this purpose. A checksum of what
// it carries is part of its number, so a request that reuses a number is run or refused, but for one in a million.
func (n Numbered) Call(purpose string, nth int, checksum uint32) store.Call {
	return store.Call{Sender: Derived(purpose, n.Sender, strconv.Itoa(nth)).Sender, Seq: n.Seq<<checksumBits | int64(checksum)&(1<<checksumBits-1)}
}

// Overtaken is the error for a request whose sender has made another under the same number or a later one.
func (n Numbered) Overtaken() error {
	return limits.Invalid("seq", "is %d, but this sender has gone on to another request", n.Seq)
}

// Explain returns err, or Overtaken if that is what it comes to.
func (n Numbered) Explain(err error) error {
	if errors.Is(err, store.ErrSuperseded) {
		return n.Overtaken()
	}
	return err
}
