// Soak churns connections between two processes and checks every byte of their
// traffic, for a set time. It fails on a wrong or lost byte, a request without a
// result, a hang, or a process that comes to hold more memory, goroutines or
// descriptors than it did after warming up.
//
//	go run ./test/soak -provider shm -duration 10m
package main

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
)

type settings struct {
	provider string
	address  netip.Addr
	duration time.Duration
	workers  int
	isServer bool
}

func main() {
	var s settings
	flag.StringVar(&s.provider, "provider", "", "ibv, iwarp or shm; the default is the address's own")
	flag.TextVar(&s.address, "address", netip.MustParseAddr("127.0.0.1"), "the local `address` of both processes")
	flag.DurationVar(&s.duration, "duration", time.Minute, "how long traffic runs")
	flag.IntVar(&s.workers, "workers", 4, "connections that come and go at once, beside one that stays")
	flag.BoolVar(&s.isServer, "server", false, "be the second process, which the first starts")
	flag.Parse()
	if flag.NArg() > 0 || s.duration <= 0 || s.workers < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(s); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func run(s settings) error {
	a, err := adapter.Open(s.address, adapter.WithProvider(s.provider))
	if err != nil {
		return err
	}
	defer a.Close()
	if s.isServer {
		return serve(a, s.address)
	}
	return soak(a, s)
}
