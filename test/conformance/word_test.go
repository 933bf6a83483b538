package conformance

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A wordCase is a request for the target's bytes from the first of cuts to the last,
// with an SGE from each cut to the next.
type wordCase struct {
	name   string
	cuts   []int
	rounds int
}

var wordCases = []wordCase{
	{"one word", []int{8, 16}, 20_000},
	{"words among bytes", []int{3, 93}, 5000},
	{"a word in two SGEs", []int{8, 12, 27, 40}, 5000},
	{"many fragments", []int{5, 1100*kib + 1}, 20},
}

// words returns the aligned words that the request covers.
func (c wordCase) words(target fixture.Buffer) (words []*uint64) {
	for at := (c.cuts[0] + 7) &^ 7; at+8 <= c.cuts[len(c.cuts)-1]; at += 8 {
		words = append(words, target.Word(at))
	}
	return words
}

// eachWordCase runs test with memory that shm lends, and with some that it does not. Neither is
// on Go's heap, where the race detector would object to a copy beside sync/atomic.
func eachWordCase(t *testing.T, test func(t *testing.T, c wordCase, client wordClient, target fixture.Buffer)) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		if !target.Has(fixture.WholeWords) || target.Strict {
			return
		}
		client, server := fixture.Pair(t, target, qp.Config{})
		whole := server.Lendable(1200*kib, fixture.AllRights)
		for name, memory := range map[string]fixture.Buffer{"all of an Alloc": whole, "a part": server.Register(whole.Bytes[:1150*kib], fixture.AllRights)} {
			t.Cleanup(func() { must(t, memory.Region.Close()) })
			for _, c := range wordCases {
				c.rounds = rounds(target, c.rounds, 1+c.rounds/20)
				if target.Transport == fixture.SoftIWARP {
					c.rounds = min(c.rounds, 500)
				}
				t.Run(name+"/"+c.name, func(t *testing.T) { test(t, c, wordClient{client, server}, memory) })
			}
		}
	})
}

type wordClient struct {
	*fixture.End
	server *fixture.End
}

// finish awaits a result. It drives the server too, which leaves the other processor to the watcher.
func (c wordClient) finish(t *testing.T) {
	var results [1]nd.Result
	for deadline := time.Now().Add(fixture.Patience); c.InitiatorCQ.GetResults(results[:]) == 0; c.server.ReceiveCQ.GetResults(nil) {
		if time.Now().After(deadline) {
			t.Fatal("the request has no result")
		}
	}
	must(t, results[0].Err())
}

// meanwhile calls step again and again until the test ends.
func meanwhile(t *testing.T, step func()) {
	var stop atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for steps := 1; !stop.Load(); steps++ {
			if step(); steps%1024 == 0 {
				runtime.Gosched()
			}
		}
	})
	t.Cleanup(func() {
		stop.Store(true)
		running.Wait()
	})
}

func isWhole(word uint64) bool { return word == 0 || word == math.MaxUint64 }

func TestAWriteMovesAlignedWordsWhole(t *testing.T) {
	eachWordCase(t, func(t *testing.T, c wordCase, client wordClient, target fixture.Buffer) {
		clear(target.Bytes)
		sources := [2]fixture.Buffer{client.Zeros(len(target.Bytes)), client.Zeros(len(target.Bytes))}
		for i := range sources[1].Bytes {
			sources[1].Bytes[i] = math.MaxUint8
		}
		var torn atomic.Uint64
		words := c.words(target)
		meanwhile(t, func() {
			for _, word := range words {
				if value := atomic.LoadUint64(word); !isWhole(value) {
					torn.Store(value)
				}
			}
		})
		sges := [2][]nd.SGE{sources[0].SGEs(c.cuts...), sources[1].SGEs(c.cuts...)}
		for i := range c.rounds {
			must(t, client.Write(nil, sges[i%2], target.At(c.cuts[0]), target.Token(), 0))
			client.finish(t)
		}
		must(t, client.Read(nil, sources[0].SGEs(0, 1), target.At(0), target.Token(), 0)) // which cannot pass the Writes
		client.finish(t)
		if value := torn.Load(); value != 0 {
			t.Fatalf("the target saw %#016x in a word that is all zeros or all ones", value)
		}
	})
}

func TestAReadMovesAlignedWordsWhole(t *testing.T) {
	eachWordCase(t, func(t *testing.T, c wordCase, client wordClient, target fixture.Buffer) {
		clear(target.Bytes)
		words, value := c.words(target), uint64(0)
		meanwhile(t, func() {
			value = ^value
			for _, word := range words {
				atomic.StoreUint64(word, value)
			}
		})
		const skew = 3 // so that the two ends are not aligned alike
		sink := client.Zeros(skew + len(target.Bytes))
		for i := range c.rounds {
			shifted := fixture.Buffer{Bytes: sink.Bytes[i%2*skew:], Region: sink.Region}
			must(t, client.Read(nil, shifted.SGEs(c.cuts...), target.At(c.cuts[0]), target.Token(), 0))
			client.finish(t)
			for n := range words {
				if got := shifted.Old((c.cuts[0]+7)&^7 + 8*n); !isWhole(got) {
					t.Fatalf("a Read returned %#016x of a word that is all zeros or all ones", got)
				}
			}
		}
	})
}
