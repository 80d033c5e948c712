package sqlitestore

import (
	"encoding/base64"
	"strings"
	"sync"

	"github.com/onelane-go/onelane/internal/store"
)

// Notices travel as hints, in a topic that is an ear's, a space, and the notices.

const earPrefix = "ear:"

var _ store.Herald = (*database)(nil)

func noticeTopic(ear string, notices []store.Notice) store.Topic {
	return store.Topic(earPrefix + ear + " " + base64.RawURLEncoding.EncodeToString(pack(noticeFields(&notices))))
}

func noticeFields(notices *[]store.Notice) func(*codec) {
	return func(c *codec) {
		for i := range list(c, notices) {
			notice := &(*notices)[i]
			c.fixed(notice.Ticket[:])
			number(c, &notice.Fence)
			number(c, &notice.Retry)
		}
	}
}

func (db *database) Listen(ear string, hear func(store.Notice)) func() {
	db.notifier.ears.Store(ear, &hear)
	gaps, unwatch := db.Watch(store.Topic(earPrefix + ear))
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case <-gaps:
				hear(store.Notice{})
			case <-stopped:
				return
			case <-db.closed:
				return
			}
		}
	}()
	return sync.OnceFunc(func() {
		db.notifier.ears.CompareAndDelete(ear, &hear)
		unwatch()
		close(stopped)
	})
}

// announce passes on the notices in a topic, if they are for an ear of this process.
func (n *notifier) announce(topic store.Topic) {
	address, isNotice := strings.CutPrefix(string(topic), earPrefix)
	if !isNotice {
		return
	}
	ear, text, _ := strings.Cut(address, " ")
	hear, listening := n.ears.Load(ear)
	if !listening {
		return
	}
	var notices []store.Notice
	record, _ := base64.RawURLEncoding.DecodeString(text) // unpack finds any fault
	if new(tx).try(func(*tx) { unpack(record, noticeFields(&notices)) }) != nil {
		notices = []store.Notice{{}}
	}
	for _, notice := range notices {
		(*hear.(*func(store.Notice)))(notice)
	}
}
