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
		return parseDateTime(v)
	}
	return time.Time{}, false
}

func parseDateTime(o *Object) (time.Time, bool) {
	text := func(name string) string {
		v, _ := o.Get(name)
		s, _ := v.(String)
		return string(s)
	}
	date, zone := text("date"), text("timezone")
	if t, err := time.Parse(dateLayout+"Z07:00", date+zone); err == nil {
		return t, true
	}
	// An abbreviation such as CET is a fixed offset to PHP, and a zone with summer time to Go.
	kind, _ := o.Get("timezone_type")
	location, err := time.LoadLocation(zone)
	if err != nil || kind != zoneIsDatabase && zone != "GMT" && zone != "UTC" {
		return time.Time{}, false
	}
	t, err := time.ParseInLocation(dateLayout, date, location)
	return t, err == nil
}
