package sqlreceipts

import (
	"context"
	"fmt"
	"regexp"
)

// createStatement matches one statement of a schema, and the name of what it creates.
var createStatement = regexp.MustCompile(`CREATE \w+ IF NOT EXISTS (\w+)[^;]*`)

// Migrate creates the tables that are missing.
func (s *Store) Migrate(ctx context.Context) error {
	s = s.outside()
	missing, err := transact(ctx, s, func(tx *Tx) ([]string, error) { return s.missingStatements(ctx, tx) })
	if err != nil {
		return fmt.Errorf("once: look for the tables: %w", err)
	}
	if len(missing) == 0 {
		return nil
	}
	if s.syntax.lockSchema != "" {
		missing = append([]string{s.syntax.lockSchema}, missing...)
	}
	_, err = transact(ctx, s, func(tx *Tx) (struct{}, error) {
		for _, statement := range missing {
			if _, err := tx.Exec(ctx, statement); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, nil
	})
	if err != nil {
		return fmt.Errorf("once: create the tables: %w", err)
	}
	return nil
}

// missingStatements leaves out those whose table or index exists, since IF NOT
// EXISTS checks rights and takes locks before it looks.
func (s *Store) missingStatements(ctx context.Context, tx *Tx) ([]string, error) {
	var missing []string
	for _, match := range createStatement.FindAllStringSubmatch(s.syntax.schema, -1) {
		statement, name := match[0], match[1]
		var found int
		if err := s.queryRow(ctx, tx, s.syntax.countNamed, name)(&found); err != nil {
			return nil, err
		}
		if found == 0 {
			missing = append(missing, statement)
		}
	}
	return missing, nil
}
