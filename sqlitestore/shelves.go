package sqlitestore

import "github.com/onelane-go/onelane/internal/rules"

// haltingShelf is the stored number of rules.Halting. The states from that
// number on, which only format 2 has, are stored as one more than they are.
const haltingShelf = 8

func shelfNumber(shelf rules.Shelf) int64 {
	switch {
	case shelf == rules.Halting:
		return haltingShelf
	case shelf >= haltingShelf:
		return int64(shelf) + 1
	}
	return int64(shelf)
}

func shelfOf(number int64) (shelf rules.Shelf, ok bool) {
	switch {
	case number == haltingShelf:
		return rules.Halting, true
	case number > haltingShelf:
		number--
	}
	return rules.Shelf(number), number > 0 && number < int64(rules.Halting)
}
