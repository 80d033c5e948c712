package memcache_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/onelane-go/onelane/php/memcache"
)

func Example() {
	servers, err := memcache.ParseServers("127.0.0.1:11211,127.0.0.1:11212")
	if err != nil {
		log.Fatal(err)
	}
	cache, err := memcache.New(memcache.Config{Extension: memcache.Memcached, Servers: servers})
	if err != nil {
		log.Fatal(err)
	}
	defer cache.Close()

	ctx := context.Background()
	var roles []string
	err = cache.Get(ctx, "roles:7", &roles)
	if errors.Is(err, memcache.ErrNotFound) {
		roles = []string{"member"}
		err = cache.Set(ctx, "roles:7", roles, time.Hour)
	}
	fmt.Println(roles, err)
}

func ExampleClient_Locate() {
	cache, err := memcache.New(memcache.Config{
		Extension: memcache.Memcache,
		Servers:   []memcache.Server{{Host: "192.0.2.1"}, {Host: "192.0.2.2"}, {Host: "192.0.2.3"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer cache.Close()
	usual, _ := cache.Locate("user:7")
	fallback, _ := cache.Locate("user:7", usual)
	fmt.Println(usual, fallback)
	// Output: 2 1
}
