package redisstore

import (
	"net"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testenv"
)

func TestNothingRunsOnAHalfMovedSlot(t *testing.T) {
	t.Parallel()
	nodes, url := testenv.StartCluster(t, 2)
	slot := nodes[0].Do(t, "CLUSTER", "KEYSLOT", "q:default:0").(int64)
	from, to := nodes[slot/8192], nodes[1-slot/8192]
	client := openClient(t, url, onelane.Config{})
	hasty := openClient(t, url, onelane.Config{OutageWindow: time.Second})
	enqueueSteps(t, client, 3, 1, 2)

	host, port, _ := net.SplitHostPort(to.Addr)
	move := func(keys ...any) {
		from.Do(t, append([]any{"MIGRATE", host, port, "", 0, testenv.Patience.Milliseconds(), "KEYS"}, keys...)...)
	}
	to.Do(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do(t, "CLUSTER", "MYID"))
	from.Do(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.Do(t, "CLUSTER", "MYID"))
	for _, name := range []string{"lane", "meta"} { // a script would run on the old shard, and then on the new
		move("onelane:{q:default:0}:" + name)
		_, err := steps.Enqueue(t.Context(), hasty, step{0, 99})
		wantError(t, err, onelane.ErrUnavailable, "")
	}
	move(from.Do(t, "CLUSTER", "GETKEYSINSLOT", slot, 100).([]any)...)
	for _, node := range []*testenv.Redis{to, from} {
		node.Do(t, "CLUSTER", "SETSLOT", slot, "NODE", to.Do(t, "CLUSTER", "MYID"))
	}
	enqueueSteps(t, client, 3, 3, 4)
	wantSteps(t, client, 3, 4)
}
