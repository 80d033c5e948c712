package serial

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is a struct field as PHP sees it.
type field struct {
	name    string
	index   []int
	tagged  bool
	options []string
}

func (f field) has(option string) bool { return slices.Contains(f.options, option) }

var fieldCache sync.Map // reflect.Type to []field

// fieldsOf lists a struct's fields in order, with those of embedded structs. Of
// fields with one name the shallowest wins, then the tagged one, as in encoding/json.
func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	all := collectFields(t, nil, []reflect.Type{t})
	rank := func(f field) int {
		if f.tagged {
			return 2 * len(f.index)
		}
		return 2*len(f.index) + 1
	}
	fields := slices.DeleteFunc(slices.Clone(all), func(f field) bool {
		return slices.ContainsFunc(all, func(rival field) bool {
			return rival.name == f.name && !slices.Equal(rival.index, f.index) && rank(rival) <= rank(f)
		})
	})
	fieldCache.Store(t, fields)
	return fields
}

func collectFields(t reflect.Type, at []int, within []reflect.Type) (fields []field) {
	for f := range t.Fields() {
		tag := f.Tag.Get("php")
		options := strings.Split(tag, ",")
		index := slices.Concat(at, f.Index)
		inner := f.Type
		if inner.Kind() == reflect.Pointer && f.IsExported() {
			inner = inner.Elem()
		}
		switch {
		case tag == "-":
		case f.Anonymous && options[0] == "" && inner.Kind() == reflect.Struct && inner != timeType:
			if !slices.Contains(within, inner) {
				fields = append(fields, collectFields(inner, index, append(slices.Clip(within), inner))...)
			}
		case f.IsExported():
			fields = append(fields, field{cmp.Or(options[0], f.Name), index, options[0] != "", options[1:]})
		}
	}
	return fields
}
