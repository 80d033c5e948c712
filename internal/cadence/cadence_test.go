package cadence

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/onelane-go/onelane/internal/limits"
)

func parse(t *testing.T, rule Rule) Cadence {
	t.Helper()
	c, err := rule.Parse()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTicks(t *testing.T) {
	const newYork = "America/New_York"
	for name, test := range map[string]struct{ cron, zone, times string }{ // a start, and the ticks after it
		"a time that occurs twice":    {"30 1 * * *", newYork, "2030-11-02T12:00:00-04:00 2030-11-03T01:30:00-04:00 2030-11-04T01:30:00-05:00"},
		"from its second pass":        {"30 1 * * *", newYork, "2030-11-03T01:10:00-05:00 2030-11-04T01:30:00-05:00"},
		"a skipped time":              {"30 2 * * *", newYork, "2030-03-09T12:00:00-05:00 2030-03-10T03:00:00-04:00 2030-03-11T02:30:00-04:00"},
		"several in the gap":          {"*/20 * * * *", newYork, "2030-03-10T01:30:00-05:00 2030-03-10T01:40:00-05:00 2030-03-10T03:00:00-04:00 2030-03-10T03:20:00-04:00"},
		"the repeated hour":           {"*/30 * * * *", newYork, "2030-11-03T01:00:00-04:00 2030-11-03T01:30:00-04:00 2030-11-03T02:00:00-05:00"},
		"a gap of half an hour":       {"15 2 * * *", "Australia/Lord_Howe", "2030-10-05T12:00:00+10:30 2030-10-06T02:30:00+11:00 2030-10-07T02:15:00+11:00"},
		"a gap at midnight":           {"@daily", "America/Sao_Paulo", "2018-11-03T12:00:00-03:00 2018-11-04T01:00:00-02:00 2018-11-05T00:00:00-02:00"},
		"a skipped day":               {"0 9 * * *", "Pacific/Apia", "2011-12-29T12:00:00-10:00 2011-12-31T00:00:00+14:00 2011-12-31T09:00:00+14:00"},
		"the end of a leap year":      {"0 12 * * *", newYork, "2040-12-30T13:00:00-05:00 2040-12-31T12:00:00-05:00 2041-01-01T12:00:00-05:00"},
		"leap days":                   {"0 0 29 2 *", "", "2095-01-01T00:00:00Z 2096-02-29T00:00:00Z 2104-02-29T00:00:00Z"},
		"seconds":                     {"*/15 * * * * *", "", "2030-01-01T00:00:14.9Z 2030-01-01T00:00:15Z 2030-01-01T00:00:30Z"},
		"a step as long as its field": {"*/60 0-23/12 ? * *", "", "2030-01-01T00:00:00Z 2030-01-01T12:00:00Z 2030-01-02T00:00:00Z"},
		"Sunday as 7":                 {"0 0 * * 7", "", "2030-01-01T00:00:00Z 2030-01-06T00:00:00Z 2030-01-13T00:00:00Z"},
		"a week that ends on it":      {" 0\t0 * * 2,SAT-Sun\n", "", "2030-01-02T00:00:00Z 2030-01-05T00:00:00Z 2030-01-06T00:00:00Z 2030-01-08T00:00:00Z"},
		"a range to 7":                {"0 0 * * 6-7", "", "2030-01-02T00:00:00Z 2030-01-05T00:00:00Z 2030-01-06T00:00:00Z 2030-01-12T00:00:00Z"},
		"either day":                  {"0 0 2 * fri", "", "2030-01-01T00:00:00Z 2030-01-02T00:00:00Z 2030-01-04T00:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			c := parse(t, Rule{Cron: test.cron, TimeZone: test.zone})
			var last time.Time
			for i, text := range strings.Fields(test.times) {
				want, err := time.Parse(time.RFC3339, text)
				if err != nil {
					t.Fatal(err)
				}
				if i > 0 && !c.After(last).Equal(want) {
					t.Errorf("after %v comes %v, want %v", last, c.After(last).In(want.Location()), want)
				}
				last = want
			}
		})
	}
}

func TestWeeksThatEndOnSunday(t *testing.T) {
	for field, same := range map[string]string{
		"1-7/2": "1,3,5,0", "2-7/2": "2,4,6", "mon-sun/3": "1,4,0", "0-7/2": "0,2,4,6", "0-7": "0-6", "7-7": "0", "sun-sun": "0", "5-7,1": "5,6,0,1",
	} {
		got, want := parse(t, Rule{Cron: "0 0 * * " + field}).line.Dow, parse(t, Rule{Cron: "0 0 * * " + same}).line.Dow
		if got != want {
			t.Errorf("%s has the days %07b, want %07b", field, got, want)
		}
	}
	for _, field := range []string{"1-7/0", "1-7/", "1-7/8", "8-7", "x-7", "-7", "1-8"} {
		if _, err := (Rule{Cron: "0 0 * * " + field}).Parse(); !errors.Is(err, limits.ErrInvalid) {
			t.Errorf("%s: got %v, want a refusal", field, err)
		}
	}
}

func TestLatestAgreesWithStepping(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rule := range []Rule{{Cron: "*/7 0-3 * * *"}, {Cron: "30 1,2 * * *"}, {Cron: "@weekly"}, {Every: 97 * time.Minute}} {
		rule.TimeZone = "America/New_York"
		c := parse(t, rule)
		for range 100 {
			month := []time.Month{time.March, time.November}[random.IntN(2)]
			first := c.After(time.Date(2030, month, 1, -random.IntN(48), 0, 0, 0, time.UTC))
			now := first.Add(time.Duration(random.IntN(14*24*60)) * time.Minute)
			want := first
			for !c.After(want).After(now) {
				want = c.After(want)
			}
			if got := c.Latest(first, now); !got.Equal(want) {
				t.Fatalf("%+v: the latest tick from %v to %v is %v, want %v", rule, first, now, got, want)
			}
		}
	}
}

func TestLatestAfterYearsOfSeconds(t *testing.T) {
	first := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	want := first.AddDate(50, 0, 0)
	if got := parse(t, Rule{Cron: "* * * * * *"}).Latest(first, want.Add(time.Second/2)); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadRules(t *testing.T) {
	for rule, want := range map[Rule]string{
		{}:                                         "cron: is required",
		{Cron: "@daily", Every: time.Hour}:         "every: cannot be combined",
		{Every: time.Millisecond}:                  "every: is 1ms",
		{Every: -time.Hour}:                        "every: is -1h",
		{Cron: " "}:                                "is not a cron line",
		{Cron: "* * * *"}:                          "is not a cron line",
		{Cron: "61 * * * *"}:                       "above maximum",
		{Cron: "*/0 * * * *"}:                      "is not a cron line",
		{Cron: "0 0 30 2 *"}:                       "never ticks",
		{Cron: ", * * * * *"}:                      "never ticks",
		{Cron: "*/90 * * * *"}:                     "starts again after 60",
		{Cron: "0 0 */36 * * *"}:                   "starts again after 24",
		{Cron: "*-5 * * * *"}:                      "is not a list",
		{Cron: "0 0 1 * ,"}:                        "is not a list",
		{Cron: "TZ=UTC"}:                           "belongs in time_zone",
		{Cron: "@every 1h"}:                        "belongs in every",
		{Cron: strings.Repeat("1,", 600)}:          "over the limit",
		{Cron: "@daily", TimeZone: "Local"}:        "time_zone",
		{Cron: "@daily", TimeZone: "Mars/Gale"}:    "time_zone",
		{Cron: "@daily", TimeZone: "../Asia/Aden"}: "time_zone",
	} {
		_, err := rule.Parse()
		if _, named := errors.AsType[*limits.Error](err); !named || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60v: got %v, want %q", rule.Cron, err, want)
		}
	}
}
