package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config is the site's session settings, spelled as in php.ini.
type Config struct {
	// SaveHandler is session.save_handler: memcache, memcached or redis.
	SaveHandler string
	// SavePath is session.save_path.
	SavePath string
	// SerializeHandler is session.serialize_handler: php (the default),
	// php_serialize, php_binary or igbinary.
	SerializeHandler string
	// INI holds other php.ini settings by name, and fills in the three above if
	// they are empty. Settings that do not bear on sessions are ignored, so it
	// can be all that [ReadINI] returns. The rest have PHP's defaults.
	INI map[string]string

	// Timeout bounds how long a server may stay silent. The default is 1 s.
	Timeout time.Duration
	// LockWait bounds the wait for a session's lock. The default is 30 s.
	LockWait time.Duration
	// OnError answers a request whose session the middleware could not read. The
	// default logs the error and answers 503, or 500 if the data is damaged.
	OnError func(http.ResponseWriter, *http.Request, error)
}

// settings reads php.ini values, and collects what is wrong with them.
type settings struct {
	values  map[string]string
	timeout time.Duration
	errs    []error
}

func (c Config) settings() *settings {
	s := &settings{values: map[string]string{}, timeout: cmp.Or(c.Timeout, time.Second)}
	maps.Copy(s.values, c.INI)
	for name, value := range map[string]string{
		"session.save_handler": c.SaveHandler, "session.serialize_handler": c.SerializeHandler,
		"session.save_path": c.SavePath, "memcache.session_save_path": c.SavePath,
	} {
		if value != "" {
			s.values[name] = value
		}
	}
	if c.Timeout < 0 || c.LockWait < 0 {
		s.errs = append(s.errs, errors.New("the Timeout and the LockWait cannot be negative"))
	}
	return s
}

func (s *settings) fail(name string, err error) {
	if err != nil {
		s.errs = append(s.errs, fmt.Errorf("%s: %w", name, err))
	}
}

// text keeps a value that is set but empty.
func (s *settings) text(name, fallback string) string {
	if value, ok := s.values[name]; ok {
		return value
	}
	return fallback
}

func (s *settings) number(name string, fallback, least, most int) int {
	if s.values[name] == "" {
		return fallback
	}
	n, err := strconv.Atoi(s.values[name])
	if err != nil || n < least || n > most {
		s.fail(name, fmt.Errorf("%.40q is not a number from %d to %d", s.values[name], least, most))
		return fallback
	}
	return n
}

func (s *settings) seconds(name string, fallback, least int) time.Duration {
	return time.Duration(s.number(name, fallback, least, 1<<31-1)) * time.Second
}

func (s *settings) flag(name string, fallback bool) bool {
	switch strings.ToLower(s.text(name, strconv.FormatBool(fallback))) {
	case "1", "on", "true", "yes":
		return true
	case "", "0", "off", "false", "no", "none":
		return false
	}
	s.fail(name, fmt.Errorf("%.40q is neither on nor off", s.values[name]))
	return fallback
}

func choose[T any](s *settings, name, fallback string, choices map[string]T) T {
	choice, ok := choices[strings.ToLower(cmp.Or(s.values[name], fallback))]
	if ok {
		return choice
	}
	problem := "is required:"
	if s.values[name] != "" {
		problem = fmt.Sprintf("%.40q is not", s.values[name])
	}
	s.fail(name, fmt.Errorf("%s one of %s", problem, strings.Join(slices.Sorted(maps.Keys(choices)), ", ")))
	return choice
}

func (s *settings) lifetime(least int) time.Duration {
	return s.seconds("session.gc_maxlifetime", 1440, least)
}

// lockLifetime follows PHP, except that a lock always expires, so that a crash
// cannot lock a user out for good.
func (s *settings) lockLifetime(name string) time.Duration {
	return cmp.Or(s.seconds(name, 0, 0), max(s.seconds("max_execution_time", 0, -1), 0), 30*time.Second)
}
