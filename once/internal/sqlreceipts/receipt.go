package sqlreceipts

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/internal/core"
)

const (
	// A stamp follows By in made_by, so that tables need no altering to hold it.
	// By itself has no control characters.
	stampSeparator = "\t"
	maxMadeBy      = 512 // the column's size in MySQL

	// unfinished is a receipt's result until its function returns. It is not JSON, so no release takes it for one.
	unfinished = "unfinished"
)

const insertIntoReceipts = `INSERT INTO onelane_receipts (scope, id, amounts, result, fence, made_by, made_at, reason) `

func madeBy(r core.Receipt) string {
	if r.Stamp == "" {
		return r.By
	}
	suffix := stampSeparator + r.Stamp
	return fmt.Sprintf("%.*s%s", maxMadeBy-len(suffix), r.By, suffix)
}

func (s *Store) insertReceipt(ctx context.Context, tx *Tx, r core.Receipt) (inserted bool, err error) {
	amounts, err := json.Marshal(r.Amounts)
	if err != nil {
		return false, err
	}
	rows, err := s.exec(ctx, tx, insertIntoReceipts+`VALUES (?, ?, ?, ?, ?, ?, `+s.syntax.now+`, ?)`+s.syntax.ifAbsent,
		r.Scope, r.ID, string(amounts), unfinished, r.Fence, madeBy(r), r.Reason)
	if s.syntax.ifAbsent == "" && isMySQLDuplicate(err) {
		return false, nil
	}
	return rows == 1, err
}

// findReceipt returns nil if there is none.
func (s *Store) findReceipt(ctx context.Context, tx *Tx, scope, id, lock string) (*core.Stored, error) {
	row := s.queryRow(ctx, tx, `SELECT `+s.receiptColumns()+` FROM onelane_receipts WHERE scope = ? AND id = ?`+lock, scope, id)
	_, first, err := scanReceipt(row)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("once: read the first receipt: %w", err)
	}
	return first, nil
}

// findCommitted reads a receipt that it finds once more, with a lock. Under
// READ UNCOMMITTED, MySQL's plain read also finds those that may yet be rolled back.
func (s *Store) findCommitted(ctx context.Context, tx *Tx, scope, id string) (*core.Stored, error) {
	first, err := s.findReceipt(ctx, tx, scope, id, "")
	if first == nil || s.syntax.pastSnapshot == "" {
		return first, err
	}
	return s.findReceipt(ctx, tx, scope, id, s.syntax.pastSnapshot)
}

// receiptColumns are those that scanReceipt reads.
func (s *Store) receiptColumns() string {
	return `scope, id, ` + s.syntax.text("amounts") + `, ` + s.syntax.text("result") + `, made_by, made_at`
}

func scanReceipt(scan func(...any) error) (core.Key, *core.Stored, error) {
	var key core.Key
	var amounts amountsColumn
	var result, by string
	var at sql.NullString // which takes a time from any driver
	err := scan(&key.Scope, &key.ID, &amounts, &result, &by, &at)
	by, stamp, _ := strings.Cut(by, stampSeparator)
	return key, &core.Stored{ID: key.ID, Amounts: once.Amounts(amounts), Result: result, Stamp: stamp, Made: by + " " + at.String, Unfinished: result == unfinished}, err
}

func (s *Store) storeResult(ctx context.Context, tx *Tx, r core.Receipt, encoded string) error {
	rows, err := s.exec(ctx, tx, `UPDATE onelane_receipts SET result = ? WHERE scope = ? AND id = ? AND result = ?`, encoded, r.Scope, r.ID, unfinished)
	switch {
	case errors.Is(err, tx.ErrEnded) && ctx.Err() == nil, err == nil && rows != 1:
		return core.ErrTransactionEnded
	case err != nil:
		return fmt.Errorf("once: write the result: %w", err)
	}
	return nil
}

// amountsColumn reads a receipt's amounts from JSON.
type amountsColumn once.Amounts

func (a *amountsColumn) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), a)
}
