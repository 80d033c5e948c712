package onelane

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// Rate allows at most Count starts in any Window. The zero Rate is no limit.
type Rate struct {
	Count  int
	Window time.Duration
}

const noRate = "none"

// ParseRate reads "60/1m" or "60/m", or "none" for no limit.
func ParseRate(text string) (Rate, error) {
	if strings.EqualFold(text, noRate) || text == "0" {
		return Rate{}, nil
	}
	countText, windowText, _ := strings.Cut(text, "/")
	if !strings.ContainsAny(windowText, "0123456789") {
		windowText = "1" + windowText
	}
	count, countErr := strconv.Atoi(countText)
	window, windowErr := limits.ParseDuration("rate", windowText)
	if countErr != nil || windowErr != nil || count == 0 {
		return Rate{}, limits.Invalid("rate", "%s is not a rate such as 60/1m, or %s", limits.Quote(text), noRate)
	}
	rate := Rate{count, window}
	if err := rate.check("rate"); err != nil {
		return Rate{}, err
	}
	return rate, nil
}

// String writes what ParseRate reads.
func (r Rate) String() string {
	if r == (Rate{}) {
		return noRate
	}
	return strconv.Itoa(r.Count) + "/" + limits.FormatDuration(r.Window)
}

// MarshalText is String.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is ParseRate.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}

func (r Rate) check(field string) error {
	if r == (Rate{}) {
		return nil
	}
	return cmp.Or(
		limits.Between(field, r.Count, 1, store.MaxRateCount),
		limits.DurationBetween(field, r.Window, time.Millisecond, limits.MaxDuration),
	)
}
