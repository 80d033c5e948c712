package redisstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/onelane-go/onelane/internal/store"
)

// mayWrite writes nothing, but a server that refuses writes refuses it.
const mayWrite = "#!lua flags=allow-oom\nreturn 1"

func (b *backend) CheckSettings(ctx context.Context) ([]store.Finding, error) {
	if b.closed.Load() {
		return nil, store.ErrClosed
	}
	dangers, err := askPrimaries(ctx, b, b.dangersOf)
	var findings []store.Finding
	for _, name := range slices.Sorted(maps.Keys(dangers)) {
		for _, danger := range dangers[name] {
			findings = append(findings, store.Finding{Problem: name + " " + danger})
		}
	}
	return findings, err
}

func (b *backend) dangersOf(ctx context.Context, node redis.UniversalClient) ([]string, error) {
	info, err := readInfo(ctx, node)
	if err != nil {
		return nil, err
	}
	dangers := append(info.dangers(b.replicas), info.unchecked()...)
	if refusal, ok := errors.AsType[redis.Error](node.Eval(ctx, mayWrite, nil).Err()); ok {
		dangers = append(dangers, "refuses writes: "+refusal.Error())
	}
	if isForbidden(node.Publish(ctx, b.prefix+":doctor", "").Err()) {
		dangers = append(dangers, fmt.Sprintf("lets this user send no hints, so jobs and locks start late; allow PUBLISH and &%s:*", b.prefix))
	}
	return dangers, nil
}

// unchecked says what could not be judged, since the server hides it.
func (i serverInfo) unchecked() []string {
	_, knowsSnapshots := i["save"]
	switch {
	case i["redis_version"] == "":
		return []string{"refuses INFO, so its eviction policy, memory, persistence and replicas were not checked; allow +info"}
	case i["aof_enabled"] == "0" && !knowsSnapshots:
		return []string{"has appendonly off and refuses CONFIG GET, so whether it keeps anything on disk was not checked; allow +config|get"}
	}
	return nil
}

func (i serverInfo) dangers(replicas int) (dangers []string) {
	if i.evicts() {
		dangers = append(dangers, "may delete jobs when memory runs short; set maxmemory-policy to noeviction")
	}
	if limit := i.number("maxmemory"); limit > 0 && i.number("used_memory") > limit/10*9 {
		dangers = append(dangers, "has used over 90% of its maxmemory, at which enqueues are refused")
	}
	if save, known := i["save"]; known && save == "" && i["aof_enabled"] == "0" {
		dangers = append(dangers, "keeps nothing on disk, so a restart loses every job; set appendonly to yes")
	}
	if i["aof_last_write_status"] == "err" {
		dangers = append(dangers, "failed to write to its disk; once it has room run BGREWRITEAOF, or it may refuse to start again")
	} else if i["rdb_last_bgsave_status"] == "err" {
		dangers = append(dangers, "failed to write to its disk")
	}
	if have := i.number("connected_slaves"); i["connected_slaves"] != "" && have < int64(replicas) {
		dangers = append(dangers, fmt.Sprintf("has %d of the %d replicas that this store waits for", have, replicas))
	}
	return dangers
}
