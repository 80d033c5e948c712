package sqlreceipts

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/internal/core"
)

// Audit compares a counter with its receipts.
func (s *Store) Audit(ctx context.Context, config once.AuditConfig) (once.Report, error) {
	config.IDField = cmp.Or(config.IDField, "id")
	return core.Audit(ctx, config, func(config once.AuditConfig, tally *core.Tally) error {
		query, args := s.auditQuery(config)
		compared := 0
		compare := func(scan sqlconn.Scan) error {
			var scope, live, recorded sql.NullString
			if err := scan(&scope, &live, &recorded); err != nil {
				return err
			}
			compared++
			return tally.Compare(scope.String, live.String, recorded.String)
		}
		var midway error // from which it cannot start over
		_, err := retry(ctx, s.outside(), func() (struct{}, error) {
			err := s.db.Query(ctx, query, args, compare)
			if compared > 0 {
				midway, err = err, nil
			}
			return struct{}{}, err
		})
		return cmp.Or(err, midway)
	})
}

// auditQuery is a single statement, because that sees a single snapshot at
// every isolation level from read committed up.
func (s *Store) auditQuery(config once.AuditConfig) (query string, args []any) {
	// Columns are qualified, or SQLite would take an unknown one for a string.
	id, field := s.syntax.quoted("counters", config.IDField), s.syntax.quoted("counters", config.Field)
	table := s.syntax.quoted(strings.Split(config.Table, ".")...)
	query = `
		SELECT scope, SUM(live), SUM(recorded) FROM (
			SELECT ` + fmt.Sprintf(s.syntax.rowScope, id) + ` AS scope, ` + field + ` AS live, NULL AS recorded
			FROM ` + table + ` AS counters WHERE ` + id + ` IS NOT NULL
			UNION ALL
			SELECT scope, NULL, ` + s.syntax.amount + ` FROM onelane_receipts WHERE substr(scope, 1, length(?)) = ?
			UNION ALL
			SELECT scope, NULL, amount FROM onelane_pruned WHERE name = ? AND substr(scope, 1, length(?)) = ?
		) AS entries
		WHERE live IS NOT NULL OR recorded IS NOT NULL
		GROUP BY scope ORDER BY scope`
	name, prefix := config.Amount, config.ScopePrefix
	return s.syntax.bind(query, prefix, name, prefix, prefix, name, prefix, prefix)
}
