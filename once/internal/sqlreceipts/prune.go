package sqlreceipts

import (
	"context"
	"time"

	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/once/internal/core"
)

// Prune removes old receipts.
func (s *Store) Prune(ctx context.Context, olderThan time.Duration) (int, error) {
	return core.Prune(olderThan, func() (int, error) {
		return transact(ctx, s.outside(), func(tx *Tx) (int, error) {
			old, err := s.lockOldReceipts(ctx, tx, olderThan)
			if err != nil {
				return 0, err
			}
			return len(old), s.fold(ctx, tx, old)
		})
	})
}

func (s *Store) lockOldReceipts(ctx context.Context, tx *Tx, olderThan time.Duration) ([]core.Receipt, error) {
	if s.syntax.lockWrites != "" {
		if _, err := s.exec(ctx, tx, s.syntax.lockWrites); err != nil {
			return nil, err
		}
	}
	query := `
		SELECT scope, id, ` + s.syntax.text("amounts") + ` FROM onelane_receipts
		WHERE reason = '' AND made_at < ` + s.syntax.ago + `
		ORDER BY made_at LIMIT ?` + s.syntax.forUpdate
	var old []core.Receipt
	err := s.queryEach(ctx, tx, query, []any{olderThan.Microseconds(), core.PruneBatch}, func(scan sqlconn.Scan) error {
		var r core.Receipt
		err := scan(&r.Scope, &r.ID, (*amountsColumn)(&r.Amounts))
		old = append(old, r)
		return err
	})
	return old, err
}

// fold replaces receipts by their sums.
func (s *Store) fold(ctx context.Context, tx *Tx, receipts []core.Receipt) error {
	sums := core.Sums{}
	for _, r := range receipts {
		if _, err := s.exec(ctx, tx, `DELETE FROM onelane_receipts WHERE scope = ? AND id = ?`, r.Scope, r.ID); err != nil {
			return err
		}
		sums.Add(r.Scope, r.Amounts)
	}
	add := `INSERT INTO onelane_pruned (scope, name, amount) VALUES (?, ?, ?)` + s.syntax.addPruned
	for counter, sum := range sums {
		if _, err := s.exec(ctx, tx, add, counter.Scope, counter.Name, sum); err != nil {
			return err
		}
	}
	return nil
}
