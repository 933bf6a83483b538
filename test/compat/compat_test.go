package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestSamplesVerifyEveryByte(t *testing.T) {
	// The sizes straddle a cache line, the inline limit, a TCP segment and shm's ring.
	const small, large = "1,8,40,41,48,49,56,57,64,255,257,1500,4099", "65537,3,524289,3145733"
	modes := []struct{ name, flags string }{
		{"polling", "-p --iters 5 --size " + small + "," + large},
		{"blocking-3-SGEs", "-b -n 3 --iters 5 --size " + small + "," + large},
		{"alloc", "-b --alloc -n 2 -q 5 --iters 7 --size 4099,1,300," + large},
	}
	eachPairing(t, func(t *testing.T, p pairing) {
		for _, line := range []string{"ndping", "ndpingpong", "ndrping -w", "ndrping -r", "ndrpingpong"} {
			for _, mode := range modes {
				t.Run(line+"/"+mode.name, func(t *testing.T) {
					words := strings.Fields(line + " --verify --warmup 10 " + mode.flags)
					p.run(t, "samples/"+words[0], words[1:], words[1:])
				})
			}
		}
	})
}

// The streams outlast every queue and ring. Without --verify, ndping chains its Sends.
func TestSamplesKeepUpLongStreams(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		for _, line := range []string{
			"ndping -b --iters 70001 --size 8",
			"ndping -b --verify --iters 1001 --size 8,3001",
			"ndrping -b --alloc --iters 5001 --size 8,3001",
			"ndrping -b -r --verify --iters 1001 --size 8,3001",
		} {
			t.Run(line, func(t *testing.T) {
				words := strings.Fields(line + " --warmup 0")
				p.run(t, "samples/"+words[0], words[1:], words[1:])
			})
		}
	})
}

func TestNdcopyCopiesFiles(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		for _, size := range []int{0, 1, 20<<20 + 7} {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				source, folder, data := filepath.Join(t.TempDir(), "file"), t.TempDir(), fixture.Pattern(size, size)
				fixture.Must(t, os.WriteFile(source, data, 0o600))
				p.run(t, "samples/ndcopy", []string{"--count", "1", "-d", folder}, []string{"-f", source})
				copied, err := os.ReadFile(filepath.Join(folder, "file"))
				fixture.Must(t, err)
				fixture.SameBytes(t, "the copy", copied, data)
			})
		}
	})
}

func TestNdnetEchoesAStream(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) { p.run(t, testdata+"echo", nil, nil) })
}

func TestAReleaseWithoutAtomicsOrImmediateDataGivesAClearError(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		for _, scenario := range []string{"FetchAndAdd", "CompareAndSwap", "WriteWithImmediate"} {
			t.Run(scenario, func(t *testing.T) {
				args := []string{"--scenario", scenario}
				p.run(t, testdata+"requests", args, args)
			})
		}
	})
}

func TestRequestsThatTheSamplesDoNotMake(t *testing.T) {
	eachPairing(t, func(t *testing.T, p pairing) {
		for _, scenario := range []string{"chains", "srq", "long-send", "bad-write", "bad-read", "window", "reject"} {
			t.Run(scenario, func(t *testing.T) {
				args := []string{"--scenario", scenario}
				p.run(t, testdata+"requests", args, args)
			})
		}
	})
}
