package memcache_test

import (
	"bytes"
	"testing"

	"github.com/onelane-go/onelane/php/internal/vectors"
	"github.com/onelane-go/onelane/php/memcache"
	"github.com/onelane-go/onelane/php/serial"
)

func TestVectors(t *testing.T) {
	t.Parallel()
	vectors.EachSet(t, func(t *testing.T, dir string) {
		for _, row := range vectors.Read[placementRow](t, dir, "placement.jsonl", 38) {
			row.check(t)
		}
		for _, row := range vectors.Read[valueRow](t, dir, "values.jsonl", 130) {
			row.check(t)
		}
	})
}

type placementRow struct {
	memcache.Config
	Note           string
	HashWithPrefix bool `json:"hash_with_prefix"`
	Down           []int
	Keys           []string
	Expect         []int
}

func (row placementRow) check(t *testing.T) {
	row.Config.HashWithPrefix = row.HashWithPrefix
	client := newClient(t, row.Config)
	if len(row.Keys) != 200 {
		t.Errorf("%s: %d keys", row.Note, len(row.Keys))
	}
	for i, key := range row.Keys {
		if got, err := client.Locate(key, row.Down...); got != row.Expect[i] || err != nil {
			t.Errorf("%s %s, %s: %q is on %d, %v; want %d", row.Extension, row.Strategy, row.Note, key, got, err, row.Expect[i])
			return
		}
	}
}

type valueRow struct {
	Extension, Desc, Serializer string
	Flags                       uint32
	Raw                         []byte
	Value, Plain                any
	ReadBack                    any `json:"read_back"`
}

func (row valueRow) codec() (codec memcache.Codec, compressed bool) {
	if row.Extension == "memcache" {
		return memcache.ExtMemcacheCodec{}, row.Flags&2 != 0
	}
	return memcache.ExtMemcachedCodec{Igbinary: row.Serializer == "igbinary"}, row.Flags&0x10 != 0
}

func (row valueRow) check(t *testing.T) {
	name := row.Extension + " " + row.Serializer + " " + row.Desc
	codec, compressed := row.codec()
	var v serial.Value
	if err := codec.Decode(row.Raw, row.Flags, &v); err != nil {
		t.Errorf("%s: %v", name, err)
		return
	}
	if diff := row.diff(v); diff != "" {
		t.Errorf("%s:\n%s", name, diff)
	}
	data, flags, err := codec.Encode(v)
	if compressed || row.Serializer == "json" || row.Serializer == "msgpack" { // these are written another way
		if err := codec.Decode(data, flags, &v); err != nil || row.diff(v) != "" {
			t.Errorf("%s changed when it was written again: %v", name, err)
		}
	} else if !bytes.Equal(data, row.Raw) || flags != row.Flags&0xffff || err != nil {
		t.Errorf("%s is written as %q with flags %d, %v; want %q with %d", name, data, flags, err, row.Raw, row.Flags)
	}
}

func (row valueRow) diff(v serial.Value) string {
	switch {
	case row.ReadBack != nil:
		return vectors.Diff(row.ReadBack, v)
	case row.Plain == nil:
		return vectors.Diff(row.Value, v)
	}
	format := serial.PHP
	if row.Serializer == "igbinary" {
		format = serial.Igbinary
	}
	plain, _ := format.Marshal(v)
	return vectors.Diff(row.Plain, serial.String(plain))
}
