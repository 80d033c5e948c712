package wire

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// fieldIndex finds a struct's fields by their JSON names.
type fieldIndex map[string][]int

var fieldIndexes sync.Map // reflect.Type to fieldIndex

func fieldsOf(shape reflect.Type) fieldIndex {
	if cached, ok := fieldIndexes.Load(shape); ok {
		return cached.(fieldIndex)
	}
	fields := fieldIndex{}
	for _, field := range reflect.VisibleFields(shape) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Index
		}
	}
	fieldIndexes.Store(shape, fields)
	return fields
}

// suggest offers the field that differs from name only in case and punctuation, or else lists them all.
func (f fieldIndex) suggest(name string) string {
	bare := strings.NewReplacer("_", "", "-", "", " ", "").Replace
	known := slices.Sorted(maps.Keys(f))
	for _, field := range known {
		if strings.EqualFold(bare(field), bare(name)) {
			return "did you mean " + field + "?"
		}
	}
	if len(known) == 0 {
		return "none is taken here"
	}
	return "the fields are " + strings.Join(known, ", ")
}
