package limits

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ParseDuration reads 250ms, 30s, 1h30m, 7d or 1d12h. It refuses a negative
// duration, and a bare number other than 0.
func ParseDuration(field, text string) (time.Duration, error) {
	if d, ok := parseDuration(text); ok {
		return d, nil
	}
	if text != "" && len(text) < 16 && strings.Trim(text, "0123456789") == "" {
		return 0, Invalid(field, "%s is not a duration: add a unit, as in %sms or %[2]ss", Quote(text), text)
	}
	return 0, Invalid(field, "%s is not a duration such as 250ms, 30s, 1h30m or 7d", Quote(text))
}

func parseDuration(text string) (time.Duration, bool) {
	if strings.ContainsAny(text, "+-") {
		return 0, false
	}
	count, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	hours, err := time.ParseDuration(count + "h")
	if err != nil || strings.Trim(count, "0123456789.") != "" || hours > math.MaxInt64/24 {
		return 0, false
	}
	var extra time.Duration
	if rest != "" {
		extra, err = time.ParseDuration(rest)
	}
	d := 24*hours + extra
	return d, err == nil && d >= 0
}

// FormatDuration writes what ParseDuration reads, with no needless zeros.
func FormatDuration(d time.Duration) string {
	if d > 0 && d%day == 0 {
		return strconv.FormatInt(int64(d/day), 10) + "d"
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
