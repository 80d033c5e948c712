package memcache_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/onelane-go/onelane/php/internal/vectors"
	"github.com/onelane-go/onelane/php/memcache"
	"github.com/onelane-go/onelane/php/serial"
)

var codecs = []memcache.Codec{memcache.ExtMemcacheCodec{}, memcache.ExtMemcachedCodec{}, memcache.NodeCodec{}}

func framed(length int, packed []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(length)), packed...)
}

func zstdOf(plain []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	defer w.Close()
	return w.EncodeAll(plain, nil)
}

func TestAnotherClientsValueIsAnError(t *testing.T) {
	old, current, node := codecs[0], codecs[1], codecs[2]
	long := strings.Repeat("text ", 5000)
	for _, c := range []struct {
		writer, reader memcache.Codec
		value          any
	}{
		{old, current, []int{1}}, {old, current, 5}, {old, current, true}, {old, current, 0.5}, {old, current, long}, {old, current, []string{long}},
		{current, old, 5}, {current, old, 0.5}, {current, old, true}, {current, old, []int{1}}, {current, old, long},
		{node, old, []int{1}}, {node, old, []byte("raw")}, {node, current, []int{1}}, {node, current, []byte("raw")},
		{old, node, []int{1}}, {old, node, 5}, {current, node, []int{1}}, {current, node, 0.5},
	} {
		data, flags, _ := c.writer.Encode(c.value)
		err := c.reader.Decode(data, flags, new(any))
		if decode, ok := errors.AsType[*memcache.DecodeError](err); !ok || decode.Flags != flags || !strings.Contains(err.Error(), fmt.Sprint("flags ", flags)) {
			t.Errorf("%T reading the %T of %T: %v", c.reader, c.value, c.writer, err)
		}
	}
}

func TestEndlessStreamsCostNoMemory(t *testing.T) {
	var endless bytes.Buffer
	w, _ := zlib.NewWriterLevel(&endless, zlib.BestSpeed)
	for zeros := make([]byte, 1<<20); endless.Len() < 100_000; {
		_, _ = w.Write(zeros)
	}
	fastLZ := slices.Concat([]byte{0x20, 'a', 0xe0}, bytes.Repeat([]byte{255}, 300_000), []byte{0, 0})
	for i, c := range []struct {
		codec memcache.Codec
		flags uint32
		data  []byte
		want  string
	}{
		{codecs[0], 2, endless.Bytes(), "more than 67108864"},
		{codecs[1], 0x30, framed(10, endless.Bytes()), "more than 10"},
		{codecs[1], 0x30, framed(1<<31, endless.Bytes()), "limit"},
		{codecs[1], 0x50, framed(serial.MaxSize, fastLZ), "FastLZ"},
		{codecs[1], 0x50, framed(serial.MaxSize, []byte{0, 'a'}), "inflates to 1 bytes"},
		{codecs[1], 0x90, framed(10, zstdOf(make([]byte, 1<<20))), "more than 10"},
		{codecs[1], 7, []byte{0xdd, 255, 255, 255, 255}, "ends early"},
	} {
		var err error
		allocated := vectors.Allocated(func() { err = c.codec.Decode(c.data, c.flags, new(any)) })
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "offset") || allocated > 10<<20 {
			t.Errorf("case %d: %v after allocating %d bytes", i, err, allocated)
		}
	}
}

func TestValuesThatTheVectorsLack(t *testing.T) {
	large := strings.Repeat("0123456789", 300_000)
	packed, flags, _ := codecs[0].Encode(large)
	exact, floatFlags, _ := codecs[0].Encode(0.30000000000000004)
	for i, c := range []struct {
		codec memcache.Codec
		flags uint32
		data  []byte
		want  any
	}{
		{codecs[0], flags, packed, large},
		{codecs[0], floatFlags, exact, 0.30000000000000004},
		{codecs[0], 0x300, []byte("9 "), int64(9)},
		{codecs[1], 0x90, framed(5, zstdOf([]byte("hello"))), "hello"},
	} {
		var got any
		if err := c.codec.Decode(c.data, c.flags, &got); err != nil || got != c.want {
			t.Errorf("case %d = %.40v, %v", i, got, err)
		}
	}
}

func wantNode[T any](t *testing.T, value T, wantFlags uint32, wantData string) {
	t.Helper()
	codec := memcache.NodeCodec{CompressFrom: 100}
	data, flags, err := codec.Encode(value)
	var back T
	if err := errors.Join(err, codec.Decode(data, flags, &back)); err != nil ||
		flags != wantFlags || !strings.HasPrefix(string(data), wantData) || !cmp.Equal(back, value) {
		t.Errorf("%v is stored as %q with flags %d, and read as %v, %v", value, data, flags, back, err)
	}
}

func TestNodeConvention(t *testing.T) {
	type point struct {
		X int `json:"x"`
	}
	wantNode(t, "text", 0, "text")
	wantNode(t, -12, 0, "-12")
	wantNode(t, 0.5, 0, "0.5")
	wantNode(t, point{1}, 1, `{"x":1}`)
	wantNode(t, true, 1, "true")
	wantNode(t, strings.Repeat("long ", 50), 2, "\x78\x9c")
	wantNode(t, []byte{0, 255}, 3, "\x00\xff")
}

// FuzzCodecs covers FastLZ, zlib, zstd, msgpack and the scalars.
func FuzzCodecs(f *testing.F) {
	for _, row := range vectors.Read[valueRow](f, vectors.Recorded, "values.jsonl", 130) {
		f.Add(row.Raw, uint16(row.Flags))
	}
	f.Add(framed(5, zstdOf([]byte("hello"))), uint16(0x90))
	f.Fuzz(func(t *testing.T, data []byte, flags uint16) {
		for _, codec := range codecs {
			checkDecode(t, codec, data, uint32(flags))
		}
	})
}

func FuzzFastLZ(f *testing.F) {
	f.Add(framed(11, []byte{0, 'a', 0xe0, 1, 0}))
	f.Add(framed(266, []byte{0x20, 'a', 0xe0, 255, 1, 0}))
	f.Fuzz(func(t *testing.T, data []byte) { checkDecode(t, codecs[1], data, 0x50) })
}

func FuzzMsgpack(f *testing.F) {
	f.Add([]byte("\x83\xc0\xa1K\xa1a\x92\xd1\xff\x00\xcb\x3f\xe0\x00\x00\x00\x00\x00\x00\x01\xd9\x01x"))
	f.Fuzz(func(t *testing.T, data []byte) { checkDecode(t, codecs[1], data, 7) })
}

// checkDecode wants data refused with its flags named, or else a string that survives being stored again.
func checkDecode(t *testing.T, codec memcache.Codec, data []byte, flags uint32) {
	var v, again serial.Value
	if err := codec.Decode(data, flags, &v); err != nil {
		if decode, ok := errors.AsType[*memcache.DecodeError](err); !ok || decode.Flags != flags {
			t.Fatalf("%T: %v", codec, err)
		}
		return
	}
	if _, isString := v.(serial.String); isString {
		data, flags, err := codec.Encode(v)
		if err := errors.Join(err, codec.Decode(data, flags, &again)); err != nil || again != v {
			t.Fatalf("%T: %q came back as %q, %v", codec, v, again, err)
		}
	}
}
