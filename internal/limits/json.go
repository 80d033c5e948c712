package limits

import (
	"encoding/json"
	"errors"
	"unicode/utf8"
)

// JSON checks that data is one JSON value of at most limit bytes. No data
// passes, and stands for null.
func JSON(field string, data []byte, limit int) error {
	if err := Size(field, len(data), limit); err != nil || len(data) == 0 {
		return err
	}
	switch {
	case tooDeep(data):
		return Invalid(field, "is nested more than %d deep", MaxDepth)
	case !utf8.Valid(data):
		return Invalid(field, "is not valid UTF-8")
	case json.Valid(data):
		return nil
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Invalid(field, "is not valid JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	return Invalid(field, "is not valid JSON")
}

func tooDeep(data []byte) bool {
	if len(data) <= MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(data) && depth <= MaxDepth; i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > MaxDepth
}
