package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onelane-go/onelane/php/memcache"
	"github.com/onelane-go/onelane/php/serial"
)

const aboutPHPTimeout = "give up on a server that is silent for this `duration` (default 1s)"

func phpCommand(a *app) *cobra.Command {
	return group("php", "Look into the memcached pool and the sessions of a PHP site",
		phpLocateCommand(a), phpSessionCommand(a), phpCacheCommand(a))
}

// poolFlags adds the flags that describe a pool as PHP sees it.
func poolFlags(cmd *cobra.Command, pool *memcache.Config) {
	flags := cmd.Flags()
	flags.SortFlags = false
	parsedFlag(cmd, &pool.Servers, "servers", memcache.ParseServers, "the pool, in PHP's order and spelling: a `list` of host:port or host:port:weight")
	wordFlag(cmd, &pool.Extension, "extension", "the `name` of the site's PHP extension", memcache.Memcache, memcache.Memcached)
	wordFlag(cmd, &pool.Strategy, "strategy", "the `name` of the placement, if not the extension's default",
		memcache.Consistent, memcache.Standard, memcache.Modula, memcache.Ketama, memcache.KetamaWeighted)
	wordFlag(cmd, &pool.Hash, "hash", "the `name` of the hash, if not the default", memcache.CRC32, memcache.FNV,
		memcache.OneAtATime, memcache.MD5, memcache.CRC, memcache.FNV132, memcache.FNV1a32, memcache.FNV164, memcache.FNV1a64, memcache.Murmur)
	flags.StringVar(&pool.Prefix, "prefix", "", "the `text` that PHP puts before each key")
	flags.BoolVar(&pool.HashWithPrefix, "hash-with-prefix", false, "as with OPT_HASH_WITH_PREFIX_KEY")
	parsedFlag(cmd, &pool.Failover, "failover", func(text string) (memcache.Failover, error) {
		on, err := parseBool(text)
		return failoverOf(&on), err
	}, "move a failed server's keys to the others (default true for memcache, false for memcached)").NoOptDefVal = "true"
	flags.BoolVar(&pool.UnsignedChar, "unsigned-char", false, "hash as PHP does on ARM Linux")
}

func failoverOf(on *bool) memcache.Failover {
	switch {
	case on == nil:
		return memcache.FailoverDefault
	case *on:
		return memcache.FailoverOn
	}
	return memcache.FailoverOff
}

// openPool connects to nothing yet.
func openPool(pool memcache.Config) (*memcache.Client, error) {
	switch {
	case len(pool.Servers) == 0:
		return nil, usagef("missing --servers")
	case pool.Extension == "":
		return nil, usagef("missing --extension: memcache and memcached place keys differently")
	}
	client, err := memcache.New(pool)
	if err != nil {
		return nil, withExitCode(exitUsage, err)
	}
	return client, nil
}

// exactly refuses a command line with more or fewer arguments than it names.
func exactly(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("missing the %s", names[len(args)])
		}
		return noArgs(cmd, args[len(names):])
	}
}

func parsePHPValue(text string) (serial.Value, error) {
	value, err := serial.FromJSON([]byte(text))
	if err != nil {
		return nil, usagef(`the value must be JSON, such as 7 or '"text"': %w`, err)
	}
	return value, nil
}

// printPHPValue prints JSON, for people and programs alike.
func (a *app) printPHPValue(data []byte, err error) error {
	if err == nil {
		a.out.object(json.RawMessage(data))
	}
	return err
}
