package conformance

import (
	"bytes"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const longestPayload = 4*mib + 1

// A payloadSource hands out slices of constant data.
type payloadSource struct{ pattern, zeros, ones []byte }

var payloads = sync.OnceValue(func() payloadSource {
	return payloadSource{fixture.Pattern(1, 2*longestPayload), make([]byte, longestPayload), bytes.Repeat([]byte{0xff}, longestPayload)}
})

// distinct returns a payload that differs from the others.
func (s payloadSource) distinct(random *rand.Rand, size int) []byte {
	return s.pattern[random.IntN(longestPayload):][:size]
}

// mixed is distinct, except that some payloads are all zeros or all ones, which a
// provider could mistake for its own flags.
func (s payloadSource) mixed(random *rand.Rand, size int) []byte {
	return [][]byte{s.zeros[:size], s.ones[:size], s.distinct(random, size)}[min(random.IntN(5), 2)]
}

// randomSize returns a size from 1 to limit, with every order of magnitude equally likely.
func randomSize(random *rand.Rand, limit int) int {
	return 1 + random.IntN(min(limit, 1<<random.IntN(bits.Len(uint(limit))+1)))
}

// pingPong has the server answer each payload with the same one.
func pingPong(sweep [][]byte) (fromClient, fromServer []plainMessage) {
	for i, payload := range sweep {
		fromClient = append(fromClient, plainMessage{payload: payload, after: i})
		fromServer = append(fromServer, plainMessage{payload: payload, after: i + 1})
	}
	return fromClient, fromServer
}

// streamed has the client send as far ahead as the server has Receives. The server
// sends an empty message whenever it has replaced half of them.
func streamed(sweep [][]byte, depth int) (fromClient, fromServer []plainMessage) {
	half := depth / 2
	for i, payload := range sweep {
		fromClient = append(fromClient, plainMessage{payload: payload, after: max(0, i/half-1)})
		if (i+1)%half == 0 {
			fromServer = append(fromServer, plainMessage{after: i + 1})
		}
	}
	return fromClient, fromServer
}

// runSweep sends the payloads as a ping-pong and as a stream, to both kinds of receive queue.
func runSweep(t *testing.T, target fixture.Target, depth int, sweep [][]byte) {
	for _, config := range []plainConfig{{depth: depth}, {depth: depth, srq: true}} {
		t.Run(fmt.Sprint("ping-pong,srq=", config.srq), func(t *testing.T) {
			fromClient, fromServer := pingPong(sweep)
			runPlain(t, target, config, fromClient, fromServer)
		})
		t.Run(fmt.Sprint("stream,srq=", config.srq), func(t *testing.T) {
			fromClient, fromServer := streamed(sweep, depth)
			runPlain(t, target, config, fromClient, fromServer)
		})
	}
}

func TestPlainProgramCarriesEverySmallSize(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		random, source := rand.New(rand.NewPCG(1, 1)), payloads()
		var sweep [][]byte
		for size := 0; size <= 200; size += rounds(target, 1, 7) {
			sweep = append(sweep, source.distinct(random, size), source.zeros[:size], source.ones[:size])
		}
		for power := 256; power <= 16*kib; power *= 2 {
			for size := power - 1; size <= power+1; size++ {
				sweep = append(sweep, source.distinct(random, size), source.mixed(random, size))
			}
		}
		for range rounds(target, 300, 10) {
			sweep = append(sweep, source.mixed(random, 200+randomSize(random, 16*kib)))
		}
		runSweep(t, target, 64, sweep)
	})
}

func TestPlainProgramCarriesLargeSizes(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		random, source, limit := rand.New(rand.NewPCG(2, 2)), payloads(), rounds(target, 4*mib, 128*kib)
		sweep := [][]byte{source.zeros[:limit/4+3], source.ones[:limit/4+3]}
		for power := 32 * kib; power <= limit; power *= 2 {
			for size := power - 1; size <= power+1; size++ {
				sweep = append(sweep, source.distinct(random, size))
			}
			sweep = append(sweep, source.distinct(random, power/2+random.IntN(power/2)), source.mixed(random, randomSize(random, power)))
		}
		runSweep(t, target, 2, sweep)
	})
}

// On a software provider each stream moves some 20 MiB, which is 40 times shm's ring.
func TestPlainProgramStreamsSendsAmongWritesAndReads(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		for i, c := range []struct {
			name         string
			config       plainConfig
			count, limit int
			// One message in this many follows a Write and a Read; 0 means none.
			accessInterval int
		}{
			{"small Sends", plainConfig{depth: 256}, 20000, 4 * kib, 0},
			{"Sends", plainConfig{depth: 32, srq: true}, 1500, 150 * kib, 0},
			{"heap", plainConfig{depth: 32}, 1000, 150 * kib, 3},
			{"Alloc", plainConfig{depth: 32, srq: true, alloc: true}, 1000, 150 * kib, 3},
		} {
			t.Run(c.name, func(t *testing.T) {
				random, source := rand.New(rand.NewPCG(3, uint64(i))), payloads()
				sweep := make([][]byte, rounds(target, c.count, c.count/20))
				for j := range sweep {
					sweep[j] = source.mixed(random, randomSize(random, c.limit)-1)
				}
				fromClient, fromServer := streamed(sweep, c.config.depth)
				for j := range fromClient {
					if c.accessInterval > 0 && random.IntN(c.accessInterval) == 0 {
						fromClient[j].written = source.mixed(random, randomSize(random, c.limit))
					}
				}
				runPlain(t, target, c.config, fromClient, fromServer)
			})
		}
	})
}
