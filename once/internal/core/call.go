package core

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/onelane-go/onelane/internal/leasectx"
	"github.com/onelane-go/onelane/once"
)

// Nobody chose a job's default id, so a receipt under it may be that of a
// different effect. Two rules tell such an effect from a repeat:
//
//   - The receipt has a stamp, ORIGIN.NONCE. The origin is a digest of the job's
//     queue, kind, key and request id and the effect's name. A repeat has the same.
//   - Within an attempt, one call owns a receipt: the first that writes it or is
//     answered from it. A call that fails owns nothing, so it can be repeated.
//
// The nonce tells apart receipts with one scope and id in several databases or
// documents. A receipt without a stamp may have any origin.

// Stored is a receipt as a database gives it back.
type Stored struct {
	ID      string
	Amounts once.Amounts
	Result  string // JSON, or empty for none
	Stamp   string
	Made    string // who made it, when and where: does for a nonce if there is no stamp

	// Unfinished says that the effect's function committed it, so its writes may be incomplete.
	Unfinished bool
}

// call is one call that uses a job's default id.
type call struct {
	job       *leasectx.Job
	scope     string
	defaultID string
	name      string
	owned     []receiptKey
}

// receiptKey identifies a receipt in leasectx.Job.Receipts, whose values are its owners.
type receiptKey struct{ scope, id, stamp, made string }

func (c *call) keyOf(s *Stored) receiptKey {
	if s.Stamp != "" {
		return receiptKey{scope: c.scope, id: s.ID, stamp: s.Stamp}
	}
	return receiptKey{scope: c.scope, id: s.ID, made: s.Made}
}

// own reports false if another call owns the receipt.
func (c *call) own(s *Stored) bool {
	key := c.keyOf(s)
	owner, taken := c.job.Receipts.LoadOrStore(key, c)
	if !taken {
		c.owned = append(c.owned, key)
	}
	return owner == c
}

func (c *call) ownerOf(s *Stored) *call {
	value, _ := c.job.Receipts.Load(c.keyOf(s))
	owner, _ := value.(*call)
	return owner
}

func (c *call) disown() {
	for _, key := range c.owned {
		c.job.Receipts.Delete(key)
	}
}

// newStamp stamps the receipt that the call may write. It owns that from the
// start, since a concurrent call can read it before this one is answered.
func (c *call) newStamp(id string) string {
	stamp := c.origin(c.name) + "." + rand.Text()[:12]
	c.own(&Stored{ID: id, Stamp: stamp})
	return stamp
}

func (c *call) origin(name string) string {
	return digest(c.job.Queue, c.job.Kind, c.job.Key, c.job.RequestID, name)[:16]
}

// isForeign reports whether the receipt is known not to be that of this job's effect with the name.
func (c *call) isForeign(s *Stored, name string) bool {
	return s.Stamp != "" && !strings.HasPrefix(s.Stamp, c.origin(name)+".")
}

// checkRepeat refuses the call unless the receipt can be its own.
func (c *call) checkRepeat(first *Stored) error {
	if c.isForeign(first, c.name) {
		return fmt.Errorf("%w: %q in %q was applied by a different job with the same id: give each job's effect its own Name, such as the job's kind or key",
			once.ErrIDReused, first.ID, c.scope)
	}
	if !c.own(first) {
		return fmt.Errorf("%w: %q in %q stands for another call in this attempt: give each further effect its own Name",
			once.ErrIDReused, first.ID, c.scope)
	}
	return nil
}

// Precedent keeps an effect that was applied without a name from being applied
// again once its handler gives it one. It returns the receipt that the effect
// repeats, or nil if the effect can go ahead under its own id. find reads a
// receipt in the effect's scope, and returns nil if there is none.
func (r Receipt) Precedent(find func(id string) (*Stored, error)) (*Stored, error) {
	c := r.call
	if c == nil || c.name == "" {
		return nil, nil
	}
	unnamed, err := find(c.defaultID)
	if err != nil || unnamed == nil || c.isForeign(unnamed, "") {
		return nil, err
	}
	owner, sameAmounts := c.ownerOf(unnamed), r.compareAmounts(unnamed.Amounts) == nil
	if owner != nil && (owner.name == "" || owner.name != c.name && !sameAmounts) {
		return nil, nil // it belongs to a different effect of this attempt
	}
	if named, err := find(r.ID); err != nil || named != nil {
		return named, err
	}
	// A stamped receipt can come from a handler that has names, and skips its
	// unnamed effect in this attempt. Taking it for a repeat could drop this one.
	if unnamed.Stamp == "" && sameAmounts && c.own(unnamed) {
		return unnamed, nil
	}
	return nil, fmt.Errorf("%w: %q in %q was applied without a Name, and may or may not be the effect %q: "+
		"leave the effect that was applied without a Name and make it first, or give this one an ID",
		once.ErrIDReused, unnamed.ID, c.scope, c.name)
}

// UnnamedID is the other id that Precedent looks for, or empty if it looks for none.
func (r Receipt) UnnamedID() string {
	if r.call == nil || r.call.name == "" {
		return ""
	}
	return r.call.defaultID
}

// qualify gives the id of a named effect.
func qualify(defaultID, name string) string {
	id := defaultID + "#" + name
	if len(id) > maxTextBytes {
		return digest(id)
	}
	return id
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}
