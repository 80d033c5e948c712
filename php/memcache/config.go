package memcache

import (
	"fmt"
	"time"

	"github.com/onelane-go/onelane/php/internal/placement"
)

// Extension is the PHP extension whose behaviour the client follows.
type Extension string

const (
	// Memcache is ext/memcache, with the class Memcache.
	Memcache Extension = "memcache"
	// Memcached is ext/memcached, with the class Memcached.
	Memcached Extension = "memcached"
)

// Strategy is how keys are spread over the servers.
type Strategy string

// The strategies of [Memcache], as in memcache.hash_strategy.
const (
	Consistent Strategy = "consistent" // the default
	Standard   Strategy = "standard"
)

// The strategies of [Memcached].
const (
	Modula         Strategy = "modula"          // the default
	Ketama         Strategy = "ketama"          // DISTRIBUTION_CONSISTENT
	KetamaWeighted Strategy = "ketama_weighted" // OPT_LIBKETAMA_COMPATIBLE
)

// Hash is the function that keys are hashed with.
type Hash string

// The hashes of [Memcache], as in memcache.hash_function.
const (
	CRC32 Hash = "crc32" // the default
	FNV   Hash = "fnv"
)

// The hashes of [Memcached], as in OPT_HASH.
const (
	OneAtATime Hash = "one_at_a_time" // the default, except with KetamaWeighted
	MD5        Hash = "md5"           // the default with KetamaWeighted
	CRC        Hash = "crc"
	FNV132     Hash = "fnv1_32"
	FNV1a32    Hash = "fnv1a_32"
	FNV164     Hash = "fnv1_64"
	FNV1a64    Hash = "fnv1a_64"
	Murmur     Hash = "murmur"
)

// Failover says whether the keys of a server that is down move to the others.
type Failover int

const (
	// FailoverDefault is on for [Memcache] and off for [Memcached], as in PHP.
	FailoverDefault Failover = iota
	// FailoverOn is memcache.allow_failover=1, or OPT_REMOVE_FAILED_SERVERS.
	FailoverOn
	// FailoverOff leaves those keys unavailable.
	FailoverOff
)

// Server is a member of the pool. Spell it exactly as PHP does, since the text
// is hashed: localhost and 127.0.0.1 place keys differently.
type Server struct {
	// Host is a name, an IP address, or a socket as unix:///path or /path.
	Host string `json:"host"`
	// Port defaults to 11211, except for a socket.
	Port int `json:"port"`
	// Weight defaults to 1.
	Weight int `json:"weight"`
}

// ParseServers reads a list, separated by commas or spaces, in the form of
// either extension's session.save_path: tcp://host:port?weight=2 or host:port:2.
func ParseServers(list string) ([]Server, error) {
	parsed, err := placement.ParseServers(list)
	return convertServers[Server](parsed), wrap(err)
}

func convertServers[To, From Server | placement.Server](from []From) (to []To) {
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}

// Config describes the pool as PHP sees it. Extension and Servers are required.
type Config struct {
	Extension Extension
	// Servers are in the order that PHP adds them.
	Servers  []Server
	Strategy Strategy
	Hash     Hash
	// UnsignedChar hashes bytes above 0x7f as a PHP built for ARM Linux does.
	UnsignedChar bool

	// Prefix is memcache.prefix_static_key, or OPT_PREFIX_KEY.
	Prefix string
	// HashWithPrefix is OPT_HASH_WITH_PREFIX_KEY. [Memcache] always hashes the prefix.
	HashWithPrefix bool
	// BinaryKeys lets [Memcached] keys have bytes above 0x7e, such as UTF-8, as
	// PHP does with OPT_BINARY_PROTOCOL.
	BinaryKeys bool

	Failover Failover
	// FailoverAttempts is memcache.max_failover_attempts. The default is 20.
	FailoverAttempts int
	// Redundancy is memcache.redundancy: how many servers get each change. The default is 1.
	Redundancy int
	// RetryInterval is how long a failed server counts as down. The default is
	// 15 s for [Memcache] and 2 s for [Memcached]. If it is negative, every call tries again.
	RetryInterval time.Duration

	// Codec converts values. The default is the extension's own.
	Codec Codec

	// Timeout bounds each attempt to connect, and how long a server may stay silent. The default is 1 s.
	Timeout time.Duration
	// DialTries is how often to try a server that refuses or drops connections. The default is 5.
	DialTries int
	// DialPause is the wait between those tries. The default is 10 ms.
	DialPause time.Duration
	// Conns is the most connections to each server. Callers share them. The default is 2.
	Conns int
}

func (c Config) check() error {
	const most = 1000
	for name, n := range map[string]int{
		"FailoverAttempts": c.FailoverAttempts, "Redundancy": c.Redundancy, "DialTries": c.DialTries, "Conns": c.Conns,
	} {
		if n < 0 || n > most {
			return fmt.Errorf("%s is %d, and must be between 0 and %d", name, n, most)
		}
	}
	switch {
	case c.Timeout < 0 || c.DialPause < 0:
		return fmt.Errorf("the Timeout (%v) and the DialPause (%v) cannot be negative", c.Timeout, c.DialPause)
	case c.Failover < FailoverDefault || c.Failover > FailoverOff:
		return fmt.Errorf("unknown Failover %d", c.Failover)
	case c.Redundancy > 1 && c.Extension == Memcached:
		return fmt.Errorf("only the %s extension has Redundancy", Memcache)
	}
	if _, _, err := c.prepare("k"); err != nil {
		return fmt.Errorf("the Prefix makes an %w", err)
	}
	return nil
}
