package session

import (
	"fmt"
	"io"
	"strings"
)

const maxINI = 1 << 20

// ReadINI reads the settings in a php.ini file, or the php_value and php_flag
// lines of an FPM pool, for [Config.INI]. The last value of a name wins.
// Constants and ${variables} stay as they are written.
func ReadINI(r io.Reader) (map[string]string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxINI+1))
	if err != nil {
		return nil, fmt.Errorf("session: read php.ini: %w", err)
	}
	if len(data) > maxINI {
		return nil, fmt.Errorf("session: php.ini is larger than %d bytes", maxINI)
	}
	values := map[string]string{}
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		name, value, found := strings.Cut(strings.TrimSpace(line), "=")
		if !found || strings.ContainsAny(name, ";#") || strings.HasPrefix(name, "[") {
			continue
		}
		name = strings.TrimSpace(name)
		if wrapper, inner, ok := strings.Cut(name, "["); ok && strings.HasPrefix(wrapper, "php_") {
			name = strings.TrimSuffix(inner, "]")
		}
		if values[name], found = iniValue(strings.TrimSpace(value)); !found {
			return nil, fmt.Errorf("session: php.ini line %d: the quote is not closed", i+1)
		}
	}
	return values, nil
}

func iniValue(text string) (value string, ok bool) {
	if text != "" && (text[0] == '"' || text[0] == '\'') {
		value, _, ok = strings.Cut(text[1:], text[:1])
		return value, ok
	}
	value, _, _ = strings.Cut(text, ";")
	return strings.TrimSpace(value), true
}
