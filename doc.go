// Package onelane makes work on one key (a user, an order, an upstream
// account) happen one piece at a time and in order, across processes and
// machines.
//
// Jobs that share a key form a lane. A lane runs one job at a time, in the
// order of enqueue, while other lanes run beside it. Jobs are delivered at
// least once.
//
// Open a [Store] with package sqlitestore, redisstore or pgstore, and give it to [New].
// Declare a [Kind] for each sort of job, enqueue with [Kind.Enqueue], and run
// the jobs with [Kind.Handle] and [Worker.Run]. The [Client] also inspects and
// repairs jobs, queues and keys, keeps schedules ([Client.SetSchedule]), and
// takes locks ([Client.RunLocked]).
//
// Later releases may add fields to structs and values to the lists of words, so
// name the fields in a literal, and give a switch a default.
package onelane
