package sqlreceipts

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// manyRows gives a statement any number of rows, whose cells are strings and
// int64s. Where it can, it keeps the statement's text the same for every number:
// drivers keep a prepared statement for each text.
type manyRows interface {
	// values follows INSERT INTO and its columns. The template has a ? for each cell of a row.
	values(template string, rows [][]any) (string, []any)
	// lookUp selects columns from the rows of a table that have these primary keys.
	lookUp(columns, table string, key []string, rows [][]any) (string, []any)
}

// postgresRows sends each column as the text of an array, which any driver can do.
type postgresRows struct{}

func (p postgresRows) values(template string, rows [][]any) (string, []any) {
	given, args := p.unnest(rows)
	return `SELECT ` + fillCells(template, `given.cell%d`) + ` FROM ` + given, args
}

// The LIMIT rules out a join that reads the whole table, a plan that would be kept from when it was small.
func (p postgresRows) lookUp(columns, table string, key []string, rows [][]any) (string, []any) {
	given, args := p.unnest(rows)
	one := `SELECT ` + columns + ` FROM ` + table + ` WHERE ` + fillCells(equalsEach(key), `given.cell%d`) + ` LIMIT 1`
	return `SELECT found.* FROM ` + given + `, LATERAL (` + one + `) AS found`, args
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (postgresRows) unnest(rows [][]any) (table string, args []any) {
	var arrays, names []string
	for column := range rows[0] {
		kind, cells := "text", make([]string, len(rows))
		for i, row := range rows {
			switch cell := row[column].(type) {
			case int64:
				kind, cells[i] = "bigint", strconv.FormatInt(cell, 10)
			case string:
				cells[i] = arrayEscaper.Replace(cell)
			}
		}
		args = append(args, `{"`+strings.Join(cells, `","`)+`"}`)
		arrays = append(arrays, `CAST(CAST(? AS text) AS `+kind+`[])`)
		names = append(names, fmt.Sprint("cell", column))
	}
	return `unnest(` + strings.Join(arrays, ", ") + `) AS given (` + strings.Join(names, ", ") + `)`, args
}

// sqliteRows sends the rows as JSON.
type sqliteRows struct{}

// Without the WHERE, an ON CONFLICT that follows would be read as part of a join.
func (sqliteRows) values(template string, rows [][]any) (string, []any) {
	encoded, _ := json.Marshal(rows) // strings and numbers cannot fail
	return `SELECT ` + fillCells(template, `json_extract(value, '$[%d]')`) + ` FROM json_each(?) WHERE true`, []any{string(encoded)}
}

func (s sqliteRows) lookUp(columns, table string, key []string, rows [][]any) (string, []any) {
	given, args := s.values(repeatJoined("?", ", ", len(key)), rows)
	return `SELECT ` + columns + ` FROM ` + table + ` WHERE (` + strings.Join(key, ", ") + `) IN (` + given + `)`, args
}

// mysqlRows sends each cell by itself, so that bind can choose how its text travels.
type mysqlRows struct{}

func (mysqlRows) values(template string, rows [][]any) (string, []any) {
	return `VALUES ` + repeatJoined("("+template+")", ", ", len(rows)), slices.Concat(rows...)
}

// Reading a small table from end to end would lock all of it under FOR UPDATE.
func (mysqlRows) lookUp(columns, table string, key []string, rows [][]any) (string, []any) {
	anyKey := repeatJoined(equalsEach(key), " OR ", len(rows))
	return `SELECT ` + columns + ` FROM ` + table + ` FORCE INDEX (PRIMARY) WHERE ` + anyKey, slices.Concat(rows...)
}

// fillCells replaces each ? by a format, which is given its place from 0.
func fillCells(template, format string) string {
	parts := strings.Split(template, "?")
	for i := range len(parts) - 1 {
		parts[i] += fmt.Sprintf(format, i)
	}
	return strings.Join(parts, "")
}

func equalsEach(columns []string) string { return strings.Join(columns, " = ? AND ") + " = ?" }

func repeatJoined(text, separator string, n int) string {
	return strings.Join(slices.Repeat([]string{text}, n), separator)
}
