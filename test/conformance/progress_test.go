package conformance

import (
	"fmt"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A provider may hold a post back, so that several share a system call. These
// tests show that it leaves without the program's help. They run alone, because they spin.

const burstLength = 100

// eachBurst runs test on a new connection, once as it is and once right after
// both ends have polled busily. The server has a Receive for each Send of a
// burst, which it gets in inbox.
func eachBurst(t *testing.T, target fixture.Target, size int, test func(t *testing.T, client, server *fixture.End, source, inbox fixture.Buffer)) {
	for _, pings := range []int{0, rounds(target, 200, 5)} {
		t.Run(fmt.Sprintf("%d bytes after %d pings", size, pings), func(t *testing.T) {
			client, server := fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: burstLength, ReceiveQueueDepth: pings + burstLength})
			source, inbox := client.Filled(1, burstLength*size), server.Zeros(burstLength*size)
			for range pings {
				must(t, server.Receive(nil, nil))
			}
			for i := range burstLength {
				must(t, server.Receive(i, inbox.SGEs(i*size, (i+1)*size)))
			}
			for range pings {
				pingByPolling(t, client, server)
			}
			test(t, client, server, source, inbox)
		})
	}
}

// pingByPolling sends an empty message to a Receive that is posted, and polls both ends for the results.
func pingByPolling(t *testing.T, from, to *fixture.End) {
	t.Helper()
	must(t, from.Send(nil, nil, 0))
	ctx, results := fixture.Context(t), make([]nd.Result, 2)
	for taken, polls := 0, 1; taken < len(results); polls++ {
		yieldSometimes(polls)
		must(t, ctx.Err())
		taken += from.InitiatorCQ.GetResults(results[taken:])
		taken += to.ReceiveCQ.GetResults(results[taken:])
	}
	must(t, results[0].Err())
	must(t, results[1].Err())
}

func sendBurst(t *testing.T, client *fixture.End, source fixture.Buffer, flags nd.OpFlags) {
	t.Helper()
	size := len(source.Bytes) / burstLength
	for i := range burstLength {
		must(t, client.Send(i, source.SGEs(i*size, (i+1)*size), flags))
	}
}

// eachBurstFlag runs eachBurst with and without results, for small requests and
// for ones that together fill every buffer on the way.
func eachBurstFlag(t *testing.T, test func(t *testing.T, client, server *fixture.End, source, inbox fixture.Buffer, flags nd.OpFlags)) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		for name, flags := range map[string]nd.OpFlags{"plain": 0, "silent": nd.OpSilentSuccess} {
			t.Run(name, func(t *testing.T) {
				for _, size := range []int{8, rounds(target, 50*kib, 2*kib)} {
					eachBurst(t, target, size, func(t *testing.T, client, server *fixture.End, source, inbox fixture.Buffer) {
						test(t, client, server, source, inbox, flags)
					})
				}
			})
		}
	})
}

func TestSendsArriveThoughTheSenderNeverCallsAgain(t *testing.T) {
	eachBurstFlag(t, func(t *testing.T, client, server *fixture.End, source, inbox fixture.Buffer, flags nd.OpFlags) {
		sendBurst(t, client, source, flags)
		for i := range burstLength {
			server.Expect(received(i, len(source.Bytes)/burstLength))
		}
		fixture.SameBytes(t, "the messages", inbox.Bytes, source.Bytes)
	})
}

func TestWritesArriveThoughTheWriterNeverCallsAgain(t *testing.T) {
	eachBurstFlag(t, func(t *testing.T, client, server *fixture.End, source, _ fixture.Buffer, flags nd.OpFlags) {
		sink, size, last := server.Zeros(len(source.Bytes)), len(source.Bytes)/burstLength, len(source.Bytes)-1
		source.Bytes[last] = 1
		for i := range burstLength {
			must(t, client.Write(i, source.SGEs(i*size, (i+1)*size), sink.At(i*size), sink.Token(), flags))
		}
		must(t, server.WaitByte(fixture.Context(t), &sink.Bytes[last], 1))
		if server.Info.AdapterFlags&nd.AdapterInOrderDMA != 0 {
			fixture.SameBytes(t, "what was written", sink.Bytes, source.Bytes)
		}
	})
}

func TestSendsThatSucceedArriveThoughTheSenderLeavesAtOnce(t *testing.T) {
	const small = 8
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		for name, leave := range map[string]func(*testing.T, *fixture.End) error{
			"Disconnect": func(t *testing.T, e *fixture.End) error { return e.Connector.Disconnect(fixture.Context(t)) },
			"Flush":      func(_ *testing.T, e *fixture.End) error { return e.Flush() },
			"Close":      func(_ *testing.T, e *fixture.End) error { return e.Close() },
		} {
			t.Run(name, func(t *testing.T) {
				for _, size := range []int{small, rounds(target, 50*kib, 2*kib)} {
					eachBurst(t, target, size, func(t *testing.T, client, server *fixture.End, source, inbox fixture.Buffer) {
						sendBurst(t, client, source, 0)
						must(t, leave(t, client))
						succeeded := countSuccesses(t, fixture.Take(t, client.InitiatorCQ, burstLength))
						arrived := countSuccesses(t, fixture.Take(t, server.ReceiveCQ, burstLength))
						if arrived < succeeded {
							t.Fatalf("%d Sends succeeded, but only %d arrived; the server's Err is %v", succeeded, arrived, server.Err())
						}
						if target.Transport == fixture.SoftIWARP && size == small {
							fixture.Equal(t, "Sends that succeeded", succeeded, burstLength)
						}
						fixture.SameBytes(t, "the messages", inbox.Bytes[:arrived*size], source.Bytes[:arrived*size])
					})
				}
			})
		}
	})
}

// countSuccesses checks that the results have the contexts 0 and up, and that
// all after the first failure are canceled.
func countSuccesses(t *testing.T, results []nd.Result) (count int) {
	t.Helper()
	for i, result := range results {
		fixture.Equal[any](t, "the context", result.RequestContext, i)
		if result.Status == nd.Success && count == i {
			count++
		} else {
			want(t, result.Err(), nd.Canceled)
		}
	}
	return count
}
