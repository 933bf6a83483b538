package samples

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
)

func defaultSizes() []int {
	var sizes []int
	for size := 1; size <= 4<<20; size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}

func wantSizes(t *testing.T, rows []row, want ...int) {
	t.Helper()
	var got []int
	for _, r := range rows {
		got = append(got, r.Size)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got rows for sizes %v, want %v", got, want)
	}
}

func TestVerifyAtEverySize(t *testing.T) {
	inEachProgram(t, func(t *testing.T, on target, program string) {
		variants := []string{"-p -n 1", "-b -n 4"}
		if on.provider != "ibv" { // which may be emulated
			variants = append(variants, "-p -n 4", "-b -n 1")
		}
		for _, flags := range variants {
			t.Run(flags, func(t *testing.T) {
				output := on.bothEnds(t, program+" --verify --json --iters 2 --warmup 40 "+flags).succeeds()
				wantSizes(t, parseJSON(t, output), defaultSizes()...)
			})
		}
	})
}

// Sizes go up and down, and straddle the SGEs, the inline limit and a segment.
func TestVerifyOddSizesInAllocatedMemory(t *testing.T) {
	inEachProgram(t, func(t *testing.T, on target, program string) {
		line := program + " --verify --json --alloc -n 3 -q 5 --iters 37 --warmup 0 --size 4099,3,81,41,65537,255,255"
		server, client := on.pair(t, line, line)
		wantSizes(t, parseJSON(t, client.succeeds()), 4099, 3, 81, 41, 65537, 255, 255)
		if output := server.succeeds(); output != "" {
			t.Errorf("with --json the server printed %q", output)
		}
	})
}

// The streams outlast their queues and credits, and end in the middle of a chain.
func TestLongStreams(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		for _, program := range []string{"ndping", "ndping -b --verify", "ndping -q 1", "ndrping", "ndrping -b -r"} {
			t.Run(program, func(t *testing.T) {
				wantSizes(t, parseJSON(t, on.bothEnds(t, program+" --json --size 8 --iters 4321").succeeds()), 8)
			})
		}
	})
}

func TestIPv6Loopback(t *testing.T) {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		testenv.Skip(t, "ipv6")
	}
	probe.Close()
	const line = "ndpingpong --verify --size 100 --iters 10"
	server, client := target{"iwarp", netip.IPv6Loopback()}.pair(t, line, line)
	client.succeeds()
	server.succeeds()
}

func TestInOrderDMAIsDemanded(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		a, err := adapter.Open(on.ip, adapter.WithProvider(on.provider))
		if err != nil {
			t.Fatal(err)
		}
		defer a.Close()
		info, err := a.Query()
		if err != nil {
			t.Fatal(err)
		}
		p := start(t, fmt.Sprint("ndrpingpong --size 8 --iters 1 --warmup 0 --provider ", on.provider, " ", on.ip))
		if info.AdapterFlags&nd.AdapterInOrderDMA == 0 {
			p.fails("in-order DMA.*--force.*ND_NOT_SUPPORTED")
		} else if output := p.succeeds(); !strings.Contains(output, "Provider: "+on.provider) {
			t.Errorf("the provider is not named in %q", output)
		}
	})
}
