package placement

import (
	"crypto/md5"
	"encoding/binary"
	"hash/crc32"
)

type hashFunc func(key string) uint32

// widen turns a byte into a word as a C char does, which depends on the processor.
type widen func(byte) uint32

func signedChar(b byte) uint32   { return uint32(int8(b)) }
func unsignedChar(b byte) uint32 { return uint32(b) }

// hashes returns the functions that an extension has, by name.
func hashes(extension string, char widen) map[string]hashFunc {
	if extension == Memcache {
		return map[string]hashFunc{"crc32": crc, "fnv": char.fnv1a(0x811c9dc5, 0x01000193)}
	}
	return map[string]hashFunc{
		"one_at_a_time": char.oneAtATime,
		"md5":           func(key string) uint32 { return md5Words(key)[0] },
		"crc":           func(key string) uint32 { return fifteenBits(crc(key)) },
		"fnv1_32":       char.fnv1(0x811c9dc5, 0x01000193),
		"fnv1a_32":      char.fnv1a(0x811c9dc5, 0x01000193),
		"fnv1_64":       char.fnv1(0x84222325, 0x1b3), // only the low 32 bits are used
		"fnv1a_64":      char.fnv1a(0x84222325, 0x1b3),
		"murmur":        murmur,
	}
}

func crc(key string) uint32 { return crc32.ChecksumIEEE([]byte(key)) }

func fifteenBits(h uint32) uint32 { return h >> 16 & 0x7fff }

func (char widen) fnv1(basis, prime uint32) hashFunc {
	return func(key string) uint32 {
		h := basis
		for i := range len(key) {
			h = h*prime ^ char(key[i])
		}
		return h
	}
}

func (char widen) fnv1a(basis, prime uint32) hashFunc {
	return func(key string) uint32 {
		h := basis
		for i := range len(key) {
			h = (h ^ char(key[i])) * prime
		}
		return h
	}
}

func (char widen) oneAtATime(key string) (h uint32) {
	for i := range len(key) {
		h += char(key[i])
		h += h << 10
		h ^= h >> 6
	}
	h += h << 3
	h ^= h >> 11
	return h + h<<15
}

func md5Words(key string) (words [4]uint32) {
	digest := md5.Sum([]byte(key))
	for i := range words {
		words[i] = binary.LittleEndian.Uint32(digest[4*i:])
	}
	return words
}

// murmur is MurmurHash2 with libmemcached's seed.
func murmur(key string) uint32 {
	const m = 0x5bd1e995
	length := uint32(len(key))
	h := 0xdeadbeef*length ^ length
	for ; len(key) >= 4; key = key[4:] {
		k := binary.LittleEndian.Uint32([]byte(key[:4])) * m
		h = h*m ^ (k^k>>24)*m
	}
	if key != "" {
		for i := range len(key) {
			h ^= uint32(key[i]) << (8 * i)
		}
		h *= m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}
