package serial

import "time"

const (
	dateLayout     = "2006-01-02 15:04:05.000000"
	zoneIsOffset   = Int(1)
	zoneIsDatabase = Int(3)
)

func dateTimeOf(t time.Time) *Object {
	kind, zone := zoneIsOffset, t.Format("-07:00")
	if t.Location() == time.UTC {
		kind, zone = zoneIsDatabase, "UTC"
	}
	object := &Object{Class: "DateTimeImmutable"}
	object.Props.Set("date", String(t.Format(dateLayout)))
	object.Props.Set("timezone_type", kind)
	object.Props.Set("timezone", String(zone))
	return object
}

// timeOf reads a Unix time, an RFC 3339 string, or a DateTime or any subclass.
func timeOf(v Value) (time.Time, bool) {
	if seconds, ok := intOf(v); ok {
		return time.Unix(seconds, 0), true
	}
	switch v := v.(type) {
	case String:
		t, err := time.Parse(time.RFC3339, string(v))
		return t, err == nil
	case *Object:
		date, _ := v.Get("date")
		zone, _ := v.Get("timezone")
		return parseDateTime(date, zone)
	}
	return time.Time{}, false
}

func parseDateTime(dateValue, zoneValue Value) (time.Time, bool) {
	date, _ := dateValue.(String)
	zone, _ := zoneValue.(String)
	if t, err := time.Parse(dateLayout+"Z07:00", string(date+zone)); err == nil {
		return t, true
	}
	location, err := time.LoadLocation(string(zone))
	if err != nil || zone == "" {
		return time.Time{}, false
	}
	t, err := time.ParseInLocation(dateLayout, string(date), location)
	return t, err == nil
}
