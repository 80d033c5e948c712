package placement

import (
	"cmp"
	"slices"
	"strconv"
)

// A locator gives the index of the server for a key's hash.
type locator func(hash uint32) int

type point struct {
	value  uint32
	server int32
}

func ring(points []point) locator {
	slices.SortFunc(points, func(a, b point) int {
		return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.server, b.server))
	})
	return func(hash uint32) int {
		i, _ := slices.BinarySearchFunc(points, hash, func(p point, h uint32) int { return cmp.Compare(p.value, h) })
		return int(points[i%len(points)].server)
	}
}

func totalWeight(servers []Server) (total int) {
	for _, s := range servers {
		total += s.Weight
	}
	return total
}

func suffixed(text string, n int) string { return text + "-" + strconv.Itoa(n) }

func standard(servers []Server, _ hashFunc) locator {
	total := totalWeight(servers)
	return func(hash uint32) int {
		i := 0
		for rest := int(max(fifteenBits(hash), 1)) % total; rest >= servers[i].Weight; i++ {
			rest -= servers[i].Weight
		}
		return i
	}
}

func consistent(servers []Server, hash hashFunc) locator {
	var points []point
	for i, s := range servers {
		for n := range 160 * s.Weight {
			points = append(points, point{hash(suffixed(s.hostPort(), n)), int32(i)})
		}
	}
	const buckets = 1024
	var owners [buckets]int
	lookUp := ring(points)
	for b := range owners {
		owners[b] = lookUp(uint32(b) * (0xffffffff / buckets))
	}
	return func(hash uint32) int { return owners[hash%buckets] }
}

func modula(servers []Server, _ hashFunc) locator {
	return func(hash uint32) int { return int(hash % uint32(len(servers))) }
}

func ketama(servers []Server, hash hashFunc) locator {
	var points []point
	for i, s := range servers {
		for n := range 100 {
			points = append(points, point{hash(suffixed(s.label(), n)), int32(i)})
		}
	}
	return ring(points)
}

func ketamaWeighted(servers []Server, _ hashFunc) locator {
	var points []point
	total := float32(totalWeight(servers))
	for i, s := range servers {
		// Each conversion rounds as libmemcached's floats do, and forbids fused operations.
		share := float32(float32(float32(s.Weight)/total) * 160)
		groups := float32(float32(share/4) * float32(len(servers)))
		for n := range int(groups) {
			for _, word := range md5Words(suffixed(s.label(), n)) {
				points = append(points, point{word, int32(i)})
			}
		}
	}
	return ring(points)
}
