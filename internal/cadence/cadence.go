// Package cadence works out when a schedule ticks.
package cadence

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/onelane-go/onelane/internal/limits"
)

// MinEvery is the shortest interval.
const MinEvery = 100 * time.Millisecond

const maxCronBytes = 1000

// Rule is a cron line or an interval, as it is stored.
type Rule struct {
	Cron     string        `json:"cron,omitempty"`
	Every    time.Duration `json:"every,omitempty"`
	TimeZone string        `json:"time_zone,omitempty"`
}

// Cadence is a Rule that has been checked.
type Cadence struct {
	every time.Duration
	// line knows nothing of zones: it is asked about wall-clock readings, written as UTC.
	line *cron.SpecSchedule
	zone *time.Location
}

// Parse checks the rule.
func (r Rule) Parse() (c Cadence, err error) {
	if c.zone, err = loadZone(r.TimeZone); err != nil {
		return c, err
	}
	switch {
	case r.Cron != "" && r.Every != 0:
		err = limits.Invalid("every", "cannot be combined with cron")
	case r.Cron != "":
		c.line, err = parseLine(r.Cron)
	case r.Every != 0:
		c.every, err = r.Every, limits.DurationBetween("every", r.Every, MinEvery, limits.MaxDuration)
	default:
		err = limits.Invalid("cron", "is required, or else every")
	}
	return c, err
}

func loadZone(name string) (*time.Location, error) {
	// These two would mean something else on each machine.
	if name != "Local" && name != "localtime" && len(name) <= limits.MaxName {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, limits.Invalid("time_zone", "%s is not a known time zone, such as UTC or America/New_York", limits.Quote(name))
}

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

func parseLine(text string) (*cron.SpecSchedule, error) {
	if err := limits.Size("cron", len(text), maxCronBytes); err != nil {
		return nil, err
	}
	line := strings.ToLower(strings.TrimSpace(text))
	switch {
	case strings.Contains(line, "tz="):
		return nil, limits.Invalid("cron", "%s names a time zone, which belongs in time_zone", limits.Quote(text))
	case strings.HasPrefix(line, "@every"):
		return nil, limits.Invalid("cron", "%s is an interval, which belongs in every", limits.Quote(text))
	}
	parsed, err := parser.Parse(sundayAsZero(line))
	if err != nil {
		return nil, limits.Invalid("cron", "%s is not a cron line such as \"30 2 * * mon-fri\": %s", limits.Quote(text), limits.Quote(err.Error()))
	}
	spec := parsed.(*cron.SpecSchedule)
	spec.Location = time.UTC
	beforeLeapDay := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	if min(spec.Second, spec.Minute, spec.Hour) == 0 || spec.Next(beforeLeapDay).IsZero() {
		return nil, limits.Invalid("cron", "%s never ticks", limits.Quote(text))
	}
	return spec, checkFields(text)
}

// item is one member of a field's list. The parser also takes an empty one, and *-5, and reads them as nothing and as *.
var item = regexp.MustCompile(`^(?:[*?]|\w+(?:-\w+)?)(?:/(\d+))?$`)

// spans counts the values of each field, from seconds to weekdays.
var spans = []int{60, 60, 24, 31, 12, 7}

// checkFields refuses what the parser takes in another sense than its writer's.
func checkFields(line string) error {
	fields := strings.Fields(line)
	if len(fields) < 5 { // a word
		return nil
	}
	for i, field := range fields {
		span := spans[len(spans)-len(fields)+i]
		for member := range strings.SplitSeq(field, ",") {
			match := item.FindStringSubmatch(member)
			if match == nil {
				return limits.Invalid("cron", "the field %s is not a list of values, ranges and steps", limits.Quote(field))
			}
			if step, _ := strconv.Atoi(match[1]); step > span {
				return limits.Invalid("cron", "the step in %s is longer than its field, which starts again after %d; an interval belongs in every", limits.Quote(field), span)
			}
		}
	}
	return nil
}

// sundayAsZero lets a week end on Sunday, as crontabs do and the parser does not.
func sundayAsZero(line string) string {
	fields := strings.Fields(line)
	if len(fields) < 5 {
		return line
	}
	days := strings.Split(fields[len(fields)-1], ",")
	for i, day := range days {
		days[i] = endOnSaturday(day)
	}
	fields[len(fields)-1] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}

var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// endOnSaturday rewrites a member that names the week's last Sunday: 1-7/2 is 1-6/2,0.
func endOnSaturday(member string) string {
	span, stepText, hasStep := strings.Cut(member, "/")
	from, to, _ := strings.Cut(span, "-")
	first, err := strconv.Atoi(from)
	if err != nil {
		first = slices.Index(weekdays, from)
	}
	step := 1
	if hasStep {
		step, _ = strconv.Atoi(stepText)
	}
	switch {
	case step < 1:
		return member
	case span == "7", span == "7-7", span == "7-sun":
		return "0"
	case to != "7" && (to != "sun" || first == 0):
		return member
	}
	member = from + "-6/" + strconv.Itoa(step)
	if (7-first)%step == 0 {
		member += ",0"
	}
	return member
}

// After returns the first tick after t, from which an interval counts.
func (c Cadence) After(t time.Time) time.Time {
	if c.line == nil {
		return t.Add(c.every).UTC()
	}
	_, offset := t.In(c.zone).Zone()
	for wall := t.UTC().Add(time.Duration(offset) * time.Second); ; {
		next := c.line.Next(wall)
		if next.IsZero() { // the parser looks five years ahead, and leap days can be eight apart
			wall = wall.AddDate(4, 0, 0)
			continue
		}
		if tick := c.firstReached(next); tick.After(t) {
			return tick
		}
		wall = next
	}
}

// firstReached returns the first moment at which the zone's clocks show wall or
// later. A time that occurs twice thus counts once, and a skipped one counts at
// the end of the gap.
func (c Cadence) firstReached(wall time.Time) time.Time {
	for from := wall.Add(-24 * time.Hour); ; {
		local := from.In(c.zone)
		_, offset := local.Zone()
		_, until := local.ZoneBounds()
		if !until.After(from) { // for ever; or the last day of a leap year, for which Go gives a bound in the past
			until = from.Add(time.Hour)
		}
		switch moment := wall.Add(-time.Duration(offset) * time.Second); {
		case moment.Before(from):
			return from.UTC()
		case moment.Before(until):
			return moment
		}
		from = until
	}
}

// Latest returns the last tick that is not after now, given one such tick.
func (c Cadence) Latest(tick, now time.Time) time.Time {
	if c.line == nil {
		return tick.Add(now.Sub(tick).Truncate(c.every))
	}
	// Halving the stretch that is left keeps a year of downtime as cheap as a minute.
	for limit := now; !c.After(tick).After(now); {
		middle := tick.Add(limit.Sub(tick) / 2)
		if next := c.After(middle); next.After(now) {
			limit = middle
		} else {
			tick = next
		}
	}
	return tick
}
