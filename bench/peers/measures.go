package main

import (
	"time"

	"github.com/dustin/go-humanize"
)

const (
	mostConcurrency = 500
	asynqPoll       = 10 * time.Millisecond
)

var (
	ours       = onelaneOn(redisClient, mostConcurrency)
	oursInRuns = onelaneSettings{connect: redisClient, workers: 1, concurrency: mostConcurrency, perKey: mostConcurrency}.system()
	sqliteOurs = onelaneOn(sqliteClient, mostConcurrency)

	bestAsynq   = asynqAt(50, 10, asynqPoll)
	lockedAsynq = asynqSettings{servers: 50, concurrency: 10, poll: asynqPoll, locks: true}.system()
	bestBullMQ  = bullMQAt(1, 100)
	bestGroupMQ = groupMQAt(4, 25)

	everyQueue  = []system{ours, bestAsynq, bestBullMQ, bestGroupMQ}
	keyedQueues = []system{ours, lockedAsynq, bestGroupMQ}
)

func asynqAt(servers, concurrency int, poll time.Duration) system {
	return asynqSettings{servers: servers, concurrency: concurrency, poll: poll}.system()
}

func bullMQAt(workers, concurrency int) system {
	return remoteSettings{Library: "bullmq", Workers: workers, Concurrency: concurrency}.on(nodeProcess)
}

func groupMQAt(workers, concurrency int) system {
	return remoteSettings{Library: "groupmq", Workers: workers, Concurrency: concurrency}.on(nodeProcess)
}

func count(n int, what string) string { return humanize.Comma(int64(n)) + " " + what }

func mainMeasures() []measure {
	n, hotJobs, keyless := *jobs, *jobs/10, everyQueue
	if *quick { // with a group for each job, groupmq is last by far, and slow to show it
		hotJobs, keyless = n/20, []system{ours, bestAsynq, bestBullMQ}
	}
	return []measure{
		{name: "drain", work: count(n, "jobs, no keys"), score: jobRate, shorten: whenQuick,
			entrants: draining(workload{Jobs: n}, 0).of(keyless...)},
		{name: "keyed_drain", work: count(n, "jobs over 1,000 keys"), score: jobRate, shorten: whenQuick,
			entrants: draining(workload{Jobs: n, Keys: 1000}, 0).of(keyedQueues...)},
		{name: "retained_drain", work: count(n, "jobs over 1,000 keys, all retained"), score: jobRate, shorten: whenQuick,
			entrants: draining(workload{Jobs: n, Keys: 1000, Retain: true}, 0).of(keyedQueues...)},
		{name: "hot_key", work: count(hotJobs, "jobs on one key"), score: jobRate,
			entrants: draining(workload{Jobs: hotJobs, Keys: 1}, 0).of(ours, groupMQAt(1, 1))},
		{name: "enqueue", work: count(n, "jobs from 64 callers, one a call"), score: jobRate, shorten: whenQuick,
			entrants: enqueuing(workload{Jobs: n, Callers: 64, Batch: 1}).of(everyQueue...)},
		{name: "bulk_enqueue", work: count(n, "jobs from 4 callers, 100 a call"), score: jobRate, shorten: whenQuick,
			entrants: enqueuing(workload{Jobs: n, Callers: 4, Batch: 100}).of(ours, bestBullMQ, bestGroupMQ)},
		{name: "memory", work: count(n, "waiting jobs, no keys"), score: waitingBytes, exact: true,
			entrants: enqueuing(workload{Jobs: n}).of(keyless...)},
		{name: "idle_latency", work: "from enqueue to start, on idle workers", score: p50, target: 1.5,
			entrants: method(idleStart).of(ours, asynqAt(50, 10, time.Millisecond), bestBullMQ, bullMQAt(1, 1), bestGroupMQ)},
		{name: "delay_lateness", work: "from due to start, and never early", score: p99,
			entrants: method(delayedStart).of(everyQueue...)},
		{name: "lock_handoff", work: "16 contenders for one key", score: handOffRate,
			entrants: lockers(16, 0, 100*time.Microsecond, 300*time.Microsecond, time.Millisecond, 3*time.Millisecond, 10*time.Millisecond)},
	}
}

func furtherMeasures() []measure {
	n := *jobs
	// A rewrite would fall on whichever entrant happened to fill the file.
	aof := []string{"--appendonly", "yes", "--appendfsync", "everysec", "--auto-aof-rewrite-percentage", "0"}
	return []measure{
		{name: "hot_key_runs", work: count(n/2, "jobs on one key, claimed in runs of 500"), score: jobRate, target: 10, shorten: always,
			entrants: draining(workload{Jobs: n / 2, Keys: 1}, 0).of(oursInRuns, groupMQAt(1, 1))},
		{name: "drain_aof", work: count(n, "jobs, no keys, with the append-only file synced every second"), score: jobRate, shorten: always,
			redisArgs: aof, entrants: draining(workload{Jobs: n}, 0).of(everyQueue...)},
		{name: "drain_delay", work: count(n, "jobs, no keys, with 1 ms added to each round trip"), score: jobRate, shorten: always,
			entrants: draining(workload{Jobs: n}, time.Millisecond).of(ours, bestAsynq, asynqAt(250, 2, asynqPoll), bullMQAt(5, 100), groupMQAt(20, 25))},
		{name: "drain_concurrency_10", work: count(n, "jobs, no keys, 10 at a time"), score: jobRate, shorten: always,
			entrants: draining(workload{Jobs: n}, 0).of(onelaneOn(redisClient, 10), asynqAt(10, 1, asynqPoll), bullMQAt(1, 10))},
		{name: "drain_request_ids", work: count(n, "jobs with request ids, no keys"), score: jobRate, shorten: always,
			entrants: draining(workload{Jobs: n, RequestIDs: true}, 0).of(everyQueue...)},
		{name: "enqueue_request_ids", work: count(n, "jobs with request ids from 64 callers, one a call"), score: jobRate, target: 1.5, shorten: always,
			entrants: enqueuing(workload{Jobs: n, RequestIDs: true, Callers: 64, Batch: 1}).of(everyQueue...)},
		{name: "lock_alone", work: "one client takes and releases a key", score: lockRate, target: 1, entrants: lockers(1, 0)},
		{name: "sqlite", work: count(n/10, "whole jobs, retained, with every commit synced"), score: jobRate,
			entrants: wholeJobs(workload{Jobs: n / 10, Retain: true}).of(sqliteOurs, riverAt(time.Millisecond), riverAt(20*time.Millisecond))},
		{name: "sqlite_yardstick", work: count(n/2, "whole jobs over 1,000 keys, beside a bare table"), score: jobRate,
			entrants: append(wholeJobs(workload{Jobs: n / 2, Keys: 1000, Retain: true}).of(sqliteOurs), entrant{"bare table, a commit a step", true, commitEachStep})},
		{name: "memcache", work: "100-byte gets from 64 callers", score: getRate, entrants: cacheClients(64)},
		{name: "memcache_alone", work: "100-byte gets from one caller", score: getRate, entrants: cacheClients(1)},
		growth(n),
	}
}
