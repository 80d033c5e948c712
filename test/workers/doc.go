// Package workers holds every worker to the rules in docs/workers.md, by running the same
// scenarios against a small program in each language. It has only tests, which need Linux.
//
// docs/worker-tests.md says what such a program does, and how to run the scenarios on another.
package workers
