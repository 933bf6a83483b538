package adapter_test

import (
	"fmt"
	"log"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
)

// A program logs why it cannot use a device, and finds the adapter that it wants.
func ExampleList() {
	entries, err := adapter.List()
	if err != nil {
		log.Panic(err)
	}
	loopback := netip.MustParseAddr("127.0.0.1")
	for _, entry := range entries {
		for _, problem := range entry.Problems {
			log.Printf("%s %s: %v: %s", entry.Provider, entry.Device, problem.Kind, problem.Detail)
		}
		if entry.Usable() && entry.Provider == "iwarp" && slices.Contains(entry.Addresses, loopback) {
			fmt.Println(loopback, "speaks", entry.Transport)
		}
	}
	// Output: 127.0.0.1 speaks iWARP
}
