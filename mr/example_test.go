package mr_test

import (
	"fmt"
	"log"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	check(err)
	defer a.Close()

	buffer, err := mr.Alloc(1 << 20) // make([]byte, 1<<20) would do too
	check(err)
	region, err := a.CreateMemoryRegion()
	check(err)
	check(region.Register(buffer, nd.MRAllowRemoteRead))

	// A peer needs the token and the address to Read the second half.
	token, err := region.GetRemoteToken().MarshalBinary()
	check(err)
	address := mr.Address(buffer[1<<19:])
	fmt.Println(len(token), "bytes of token, offset", address-mr.Address(buffer))

	fmt.Println(nd.StatusOf(mr.Free(buffer)))
	check(region.Deregister())
	fmt.Println(nd.StatusOf(mr.Free(buffer)))
	// Output:
	// 4 bytes of token, offset 524288
	// ND_DEVICE_BUSY
	// ND_SUCCESS
}

func ExampleCache() {
	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	check(err)
	defer a.Close()
	cache, err := a.CreateRegistrationCache(mr.CacheConfig{Limit: 64 << 20})
	check(err)

	buffer, err := mr.Alloc(1 << 20)
	check(err)
	for _, message := range [][]byte{buffer, buffer, buffer[100:200]} {
		region, err := cache.Acquire(message, nd.MRAllowLocalWrite)
		if err != nil {
			log.Panic(err)
		}
		_ = region.SGE(message) // Post a request with this SGE, and wait for its result.
		if err := cache.Release(region); err != nil {
			log.Panic(err)
		}
	}
	fmt.Printf("%+v\n", cache.Stats())
	check(mr.Free(buffer))
	fmt.Printf("%+v\n", cache.Stats())
	// Output:
	// {Regions:1 Bytes:1048576 Hits:2 Misses:1 Evictions:0}
	// {Regions:0 Bytes:0 Hits:2 Misses:1 Evictions:1}
}
