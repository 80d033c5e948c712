package placement

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultPort = 11211
	maxServers  = 1024
	maxWeight   = 1 << 20
	// A consistent ring has 160 points for each unit of weight.
	maxConsistentWeight = 10_000
)

// Server is a pool member as PHP was told of it.
type Server struct {
	Host   string
	Port   int
	Weight int
}

// Dial returns the arguments for net.Dial.
func (s Server) Dial() (network, address string) {
	if path := strings.TrimPrefix(s.Host, "unix://"); strings.HasPrefix(path, "/") {
		return "unix", path
	}
	return "tcp", net.JoinHostPort(strings.Trim(s.Host, "[]"), strconv.Itoa(s.Port))
}

func (s Server) hostPort() string { return s.Host + ":" + strconv.Itoa(s.Port) }

func (s Server) label() string {
	if s.Port == defaultPort {
		return s.Host
	}
	return s.hostPort()
}

// withDefaults returns a checked copy of servers.
func withDefaults(servers []Server) ([]Server, error) {
	switch {
	case len(servers) == 0:
		return nil, errors.New("no servers")
	case len(servers) > maxServers:
		return nil, fmt.Errorf("%d servers; the limit is %d", len(servers), maxServers)
	}
	servers = slices.Clone(servers)
	for i := range servers {
		s := &servers[i]
		switch {
		case s.Host == "":
			return nil, fmt.Errorf("server %d has no host", i)
		case s.Port < 0 || s.Port > 65535:
			return nil, fmt.Errorf("server %d: port %d is not between 0 and 65535", i, s.Port)
		case s.Weight < 0 || s.Weight > maxWeight:
			return nil, fmt.Errorf("server %d: weight %d is not between 0 and %d", i, s.Weight, maxWeight)
		}
		s.Weight = max(s.Weight, 1)
		if network, _ := s.Dial(); network == "tcp" {
			s.Port = cmp.Or(s.Port, defaultPort)
		}
	}
	return servers, nil
}

// ParseServers reads a list, separated by commas or spaces, in the form of
// either extension: tcp://host:port?weight=2 or host:port:2.
func ParseServers(list string) ([]Server, error) {
	var servers []Server
	for i, entry := range SplitList(list) {
		s, err := parseServer(entry)
		if err != nil {
			return nil, fmt.Errorf("server %d: %w", i, err) // the entry could hold a password
		}
		servers = append(servers, s)
	}
	return withDefaults(servers)
}

// SplitList splits a session.save_path into its entries.
func SplitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r <= ' ' })
}

func parseServer(entry string) (Server, error) {
	address, query, _ := strings.Cut(strings.TrimPrefix(entry, "tcp://"), "?")
	hostFrom := strings.IndexByte(address, ']') + 1
	switch {
	case strings.HasPrefix(address, "unix://"):
		hostFrom = len("unix://")
	case strings.Contains(address, "://"), strings.Contains(address, "@"):
		return Server{}, errors.New("only tcp:// and unix:// addresses with no user are supported")
	}
	parts := strings.Split(strings.TrimSuffix(address[hostFrom:], "/"), ":")
	if len(parts) > 3 {
		return Server{}, errors.New("expected host:port:weight, with an IPv6 host in brackets")
	}
	parts = append(parts, "", "")
	for option := range strings.SplitSeq(query, "&") {
		if weight, ok := strings.CutPrefix(option, "weight="); ok {
			parts[2] = weight
		}
	}
	port, portErr := strconv.Atoi(cmp.Or(parts[1], "0"))
	weight, weightErr := strconv.Atoi(cmp.Or(parts[2], "1"))
	if portErr != nil || weightErr != nil {
		return Server{}, errors.New("the port and the weight must be numbers")
	}
	return Server{Host: address[:hostFrom] + parts[0], Port: port, Weight: weight}, nil
}
