// Package once describes database effects that happen exactly once, however
// often the code that makes them runs. The packages oncesql and oncemongo
// apply them; this one holds the types and errors that both use.
//
// An effect is committed together with a receipt, which is unique on scope and
// id. A repeat finds the receipt, changes nothing and gets the first result.
package once

import (
	"errors"
	"log/slog"
)

var (
	// ErrStaleFence means that a newer holder has written to the scope. Nothing
	// was applied. A job should return this error, so that it runs again.
	ErrStaleFence = errors.New("once: stale fence")

	// ErrIDReused means that the id has a receipt that is, or may be, that of a
	// different effect: one with other amounts or, if the id is a job's default,
	// one of another job or another call in this attempt. Nothing was applied.
	// The cure is a Name or an ID that tells the two apart. It also refuses the
	// repeat of an effect whose function committed the receipt before it was done.
	ErrIDReused = errors.New("once: id reused")

	// ErrInvalid means that an argument was refused. Nothing was applied.
	ErrInvalid = errors.New("once: invalid argument")
)

// MaxBatch is the most effects that one call of DoBatch takes.
const MaxBatch = 1000

// Amounts says by how much an effect changes each counter. An effect has at
// most 64, each within ±2^53. A name has up to 128 bytes: letters, digits, '_'
// and '-', in parts joined by dots.
type Amounts map[string]int64

// Effect identifies one change to a database. In the context of a job or lock,
// empty fields take their values from it. Scope, ID, Name and By have 1 to 512
// bytes of UTF-8 without control characters.
type Effect struct {
	// Scope is what is changed, such as "order:7". The default is the key of
	// the job or lock.
	Scope string

	// ID tells the effect from all others in its scope, and is the same on
	// every repeat. The default is the job's request id, or else the job's id.
	// A lock gives no default.
	ID string

	// Name qualifies the default ID, which serves for one effect in a scope:
	// give a name to each further one, such as "stock" or "line 3". It must be
	// the same in every attempt at the job, and cannot go with an ID.
	Name string

	// Amounts go on the receipt, for the audit to add up. They are optional.
	Amounts Amounts

	// Fenced refuses the effect if a later holder of the job's lane or of the
	// lock has written to the scope. It is right only where one serial lane or
	// one lock feeds the scope.
	Fenced bool

	// Fence, if not zero, fences the effect with this number instead of that of
	// the job or lock.
	Fence int64

	// By says who made the effect. The default is this host and process id.
	By string
}

// Result is the answer to an effect that has happened, now or before.
type Result[T any] struct {
	// Value is what the effect returned when it was applied.
	Value T

	// Duplicate is true if the effect had been applied before this call.
	Duplicate bool
}

// AuditConfig names a counter to compare with its receipts. Names follow the
// rule for [Amounts]. Dots give a table's schema or a nested field in MongoDB.
type AuditConfig struct {
	// Table is the table or collection.
	Table string

	// IDField is the column or field that identifies a row. The default is
	// "id" in SQL and "_id" in MongoDB.
	IDField string

	// Field is the column or field that holds the counter.
	Field string

	// Amount is the counter's name on the receipts. The default is Field.
	Amount string

	// ScopePrefix is put before a row's id to give its scope: with "order:",
	// row 7 has the scope "order:7". Scopes without the prefix are left out.
	ScopePrefix string

	// Logger gets one line for each audit. The default is [slog.Default].
	Logger *slog.Logger
}

// Report is what an audit found.
type Report struct {
	// Checked counts the scopes that have a counter or receipts.
	Checked int `json:"checked"`

	// Mismatched counts those where the two differ.
	Mismatched int `json:"mismatched"`

	// Mismatches lists the first 1,000 of them, in order of scope.
	Mismatches []Mismatch `json:"mismatches"`
}

// Mismatch is a counter that differs from the sum of its receipts.
type Mismatch struct {
	// Scope is the counter's scope, prefix included.
	Scope string `json:"scope"`

	// Live is the counter's value.
	Live int64 `json:"live"`

	// Recorded is the sum of the receipts, pruned ones included.
	Recorded int64 `json:"recorded"`

	// Missing is true if there are receipts but no row, or a row with no value.
	Missing bool `json:"missing"`
}
