package samples

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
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
		} else if program == "ndrping -r" { // With --verify it posts what ndrping does.
			variants = variants[:1]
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
		line := program + " --verify --json --alloc -n 3 -q 5 --warmup 0 --size 4099,3,81,41,65537,255,255 --iters "
		if strings.HasSuffix(program, "pingpong") {
			line += "10" // Over all sizes, that still wraps the queues. Under Wine each takes 10 ms.
		} else {
			line += "37"
		}
		server, client := on.pair(t, strings.Fields(program)[0]+" --json", line)
		wantSizes(t, parseJSON(t, client.succeeds()), 4099, 3, 81, 41, 65537, 255, 255)
		if output := server.succeeds(); output != "" {
			t.Errorf("with --json the server printed %q", output)
		}
		expectMatch(t, server.stderr.String(), `The client's settings: .*up to 3 SGEs.*mr\.Alloc, every byte checked`)
	})
}

// Without the client's settings, the server's buffers would be too small and its counts too high.
func TestTheClientsSettingsReplaceTheServers(t *testing.T) {
	for _, program := range programs {
		t.Run(program, func(t *testing.T) {
			server, client := iwarp.pair(t, strings.Fields(program)[0]+" --size 64 --iters 9 --alloc", program+" --size 8,5M --iters 2 --warmup 1")
			wantSizes(t, parseTable(t, client.succeeds()), 8, 5<<20)
			expectMatch(t, server.succeeds(), `Go heap\.\nNote: --alloc has no effect`)
		})
	}
}

func TestPairsRunInBothDirectionsForADuration(t *testing.T) {
	inEachProgram(t, func(t *testing.T, on target, program string) {
		line := program + " --pairs 2 --bidirectional --duration 20ms --size 100..200 --warmup 2 --verify --json"
		server, client := on.pair(t, strings.Fields(program)[0], line)
		rows := parseJSON(t, client.succeeds())
		server.succeeds()
		wantSizes(t, rows, 100, 200)
		for _, r := range rows {
			if r.Seconds < 0.02 || len(r.Pairs) != 4 || slices.Min(r.Pairs) <= 0 || r.Out <= 0 || r.Back <= 0 || r.GbitsPerSec > r.Out+r.Back {
				t.Errorf("inconsistent row %+v", r)
			}
		}
	})
}

// Without --verify, the streams take another way.
func TestEachPairRunsItsIterationsOrItsDuration(t *testing.T) {
	for _, program := range append([]string{"ndrping --atomic"}, programs...) {
		t.Run(program, func(t *testing.T) {
			line := program + " --size 8 --warmup 0 --json --pairs 3 "
			if r := parseJSON(t, iwarp.bothEnds(t, line+"--iters 200").succeeds())[0]; r.Iterations != 600 || len(r.Pairs) != 3 || r.Back != 0 {
				t.Errorf("want 600 iterations on 3 pairs, got %+v", r)
			}
			if r := parseJSON(t, iwarp.bothEnds(t, line+"--duration 50ms").succeeds())[0]; r.Seconds < 0.05 || runtime.GOOS == "linux" && (r.ClientLoad <= 0 || *r.ServerLoad <= 0) {
				t.Errorf("want 50 ms or more, and load at both ends; got %+v", r)
			}
		})
	}
}

func TestAtomicsFetchTheirCountOrAreRefused(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		p := on.bothEnds(t, "ndrping --atomic --verify --json --bidirectional --warmup 3 --iters 150")
		if fixture.Open(t, fixture.Target{Provider: on.provider, Address: on.ip}).Info.AdapterFlags&nd.AdapterAtomics == 0 {
			p.fails("--atomic needs an adapter with atomics.*ND_NOT_SUPPORTED")
		} else if r := parseJSON(t, p.succeeds())[0]; r.Size != 8 || r.Iterations != 300 {
			t.Errorf("got %+v, want 300 iterations of 8 bytes", r)
		}
	})
}

func TestDeviceNamesTheAdapter(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		entries, err := adapter.List()
		fixture.Must(t, err)
		entry := entries[slices.IndexFunc(entries, func(e nd.AdapterEntry) bool {
			return e.Provider == on.provider && slices.Contains(e.Addresses, on.ip)
		})]
		name := entry.Interface + " --provider " + on.provider
		if entry.Port != nil {
			name = fmt.Sprint(entry.Device, ":", entry.Port.Number)
		}
		server := start(t, "ndping -s --device "+name+" :0")
		server.await("Listening on " + regexp.QuoteMeta(on.ip.String()) + `:\d+ with provider ` + on.provider)
		output := start(t, "ndping --size 8 --iters 1 --warmup 0 --device "+name+" -c "+server.address()).succeeds()
		expectMatch(t, output, "^Provider: "+on.provider+"\n.*from "+regexp.QuoteMeta(on.ip.String()))
		server.succeeds()
		start(t, "ndping -s 203.0.113.1 --device "+name).fails("203.0.113.1 is not an address of")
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
	const line = "ndpingpong --verify --size 100 --iters 10 --warmup 0"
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
