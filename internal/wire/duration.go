package wire

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/limits"
)

// Duration is a length of time spelled 250ms, 30s, 1h30m or 7d.
type Duration time.Duration

func (d Duration) String() string { return limits.FormatDuration(time.Duration(d)) }

// MarshalText is String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText refuses a negative duration, and a bare number other than 0.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := limits.ParseDuration("duration", string(text))
	*d = Duration(parsed)
	return err
}

// UnmarshalJSON reads a string, or the number 0.
func (d *Duration) UnmarshalJSON(data []byte) error { return d.UnmarshalText(unquoted(data)) }

// Expiry is a Duration, or "never".
type Expiry time.Duration

const never = "never"

func (e Expiry) String() string {
	if time.Duration(e) == onelane.Never {
		return never
	}
	return Duration(e).String()
}

// MarshalText is String.
func (e Expiry) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads what String writes.
func (e *Expiry) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), never) {
		*e = Expiry(onelane.Never)
		return nil
	}
	return (*Duration)(e).UnmarshalText(text)
}

// UnmarshalJSON reads a string, or the number 0.
func (e *Expiry) UnmarshalJSON(data []byte) error { return e.UnmarshalText(unquoted(data)) }

// unquoted is the text of a JSON string, or any other value as it is written.
func unquoted(data []byte) []byte {
	if text, ok := plainText(data); ok {
		return text
	}
	var text string
	if json.Unmarshal(data, &text) != nil {
		return data
	}
	return []byte(text)
}

// ParseTime reads an RFC 3339 time, which must have an offset. As with
// strftime, the offset may lack its colon, and a space may stand for the T.
func ParseTime(field, text string) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if at, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return at, nil
		}
	}
	return time.Time{}, limits.Invalid(field, "%s is not a time with an offset, such as 2030-01-31T09:00:00Z", limits.Quote(text))
}
