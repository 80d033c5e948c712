package redisstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/onelane-go/onelane/internal/store"
)

const oldestMajorVersion = 7

// serverInfo is what one primary says of itself. A managed service may hide
// any of it, so nothing is concluded from what is missing.
type serverInfo map[string]string

func (i serverInfo) number(name string) int64 {
	n, _ := strconv.ParseInt(i[name], 10, 64)
	return n
}

func (i serverInfo) evicts() bool { return strings.HasPrefix(i["maxmemory_policy"], "allkeys-") }

func readInfo(ctx context.Context, node redis.UniversalClient) (serverInfo, error) {
	text, err := node.Info(ctx).Result()
	if err != nil && !redis.HasErrorPrefix(err, "NOPERM") && !redis.HasErrorPrefix(err, "unknown command") {
		return nil, err
	}
	info := serverInfo{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[name] = value
		}
	}
	if save, ok := node.ConfigGet(ctx, "save").Val()["save"]; ok {
		info["save"] = save
	}
	return info, nil
}

// primaries returns the info of each primary, by a name for people.
func (b *backend) primaries(ctx context.Context) (map[string]serverInfo, error) {
	cluster, ok := b.rdb.(*redis.ClusterClient)
	if !ok {
		info, err := readInfo(ctx, b.rdb)
		return map[string]serverInfo{"Redis": info}, classify(err)
	}
	var mu sync.Mutex
	infos := map[string]serverInfo{}
	err := cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		info, err := readInfo(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		infos["Redis at "+node.Options().Addr] = info
		return err
	})
	return infos, classify(err)
}

// checkServers refuses servers that cannot keep the store's promises.
func (b *backend) checkServers(ctx context.Context) error {
	infos, err := b.primaries(ctx)
	// One shard that is down need not keep a process from starting.
	if err != nil && len(infos) < 2 {
		return err
	}
	_, isCluster := b.rdb.(*redis.ClusterClient)
	for name, info := range infos {
		majorText, _, _ := strings.Cut(info["redis_version"], ".")
		major, err := strconv.Atoi(majorText)
		switch {
		case err == nil && major < oldestMajorVersion:
			return fmt.Errorf("%s is version %s; Onelane needs %d.0 or later", name, info["redis_version"], oldestMajorVersion)
		case info["cluster_enabled"] == "1" && !isCluster:
			return fmt.Errorf("%s is part of a Cluster; use redis+cluster://", name)
		case info.evicts() && !b.allowEviction:
			return fmt.Errorf("%s has maxmemory-policy %s, which deletes jobs when memory runs short; "+
				"set noeviction, or accept that with allow_eviction=true", name, info["maxmemory_policy"])
		}
	}
	return nil
}

func (b *backend) CheckSettings(ctx context.Context) ([]store.Finding, error) {
	if b.closed.Load() {
		return nil, store.ErrClosed
	}
	infos, err := b.primaries(ctx)
	var findings []store.Finding
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		for _, danger := range infos[name].dangers(b.replicas) {
			findings = append(findings, store.Finding{Problem: name + " " + danger})
		}
	}
	return findings, err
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
	if i["rdb_last_bgsave_status"] == "err" || i["aof_last_write_status"] == "err" {
		dangers = append(dangers, "failed to write to its disk")
	}
	if have := i.number("connected_slaves"); i["connected_slaves"] != "" && have < int64(replicas) {
		dangers = append(dangers, fmt.Sprintf("has %d of the %d replicas that this store waits for", have, replicas))
	}
	return dangers
}
