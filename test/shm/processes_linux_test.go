package shm

import (
	"fmt"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The conformance suite holds both ends in one process. These are its rules that
// involve the peer, with no memory in common but what the provider shares.

// inEitherMemory runs a duet with buffers from the Go heap, and one with mr.Alloc's.
func inEitherMemory(t *testing.T, test func(t *testing.T, v *voice, memory func(size int) []byte)) {
	t.Run("heap", func(t *testing.T) { test(t, duet(t), func(size int) []byte { return make([]byte, size) }) })
	t.Run("alloc", func(t *testing.T) {
		var buffers [][]byte
		t.Cleanup(func() {
			for _, buffer := range buffers {
				fixture.Must(t, mr.Free(buffer))
			}
		})
		test(t, duet(t), func(size int) []byte {
			buffer, err := mr.Alloc(size)
			fixture.Must(t, err)
			buffers = append(buffers, buffer)
			return buffer
		})
	})
}

func TestProcessesRejectRetryAndAgreeOnTerms(t *testing.T) {
	v := duet(t)
	end, listener, ctx := v.NewEnd(qp.Config{}), v.listen(), fixture.Context(t)
	heard, terms := end.Connector, cm.Params{InboundReadLimit: 2, OutboundReadLimit: 3, PrivateData: []byte("may I")}
	if v.isClient {
		fixture.Want(t, end.Connector.Connect(ctx, end.QueuePair, listener.Address, terms), nd.ConnectionRefused)
	} else {
		heard = v.NewConnector()
		fixture.Must(t, listener.GetConnectionRequest(ctx, heard))
	}
	data, err := heard.GetPrivateData()
	fixture.Must(t, err)
	if v.isClient {
		fixture.Equal(t, "the rejection", string(data), "not yet")
	} else {
		fixture.Equal(t, "the request", string(data), "may I")
		fixture.Must(t, heard.Reject([]byte("not yet")))
	}
	v.join(end, listener, terms)
	inbound, outbound, err := end.Connector.GetReadLimits()
	fixture.Must(t, err)
	fixture.Equal(t, "the read limits", []int{inbound, outbound}, []int{2, 2})
	v.meet()
}

func TestProcessesMoveEveryByteBothWaysAtOnce(t *testing.T) {
	inEitherMemory(t, func(t *testing.T, v *voice, memory func(int) []byte) {
		const largest = 3<<20 + 1
		end := v.connected(qp.Config{MaxInitiatorRequestSge: 2, MaxReceiveRequestSge: 2})
		source, sink, exposed := v.Zeros(largest), v.Zeros(largest), v.Register(memory(largest), fixture.AllRights)
		address, token := v.swapPlaces(exposed.At(0), exposed.Token())
		for i, size := range []int{0, 1, 8, 40, 41, 48, 49, 56, 57, 224, 225, 32<<10 + 1, 256<<10 + 1, largest} {
			mine := 2 * i
			if v.isClient {
				mine++
			}
			copy(source.Bytes, fixture.Pattern(mine, size))
			fixture.Must(t, end.Receive("in", sink.SGEs(0, size/3, largest)))
			fixture.Must(t, end.Write("write", source.SGEs(0, size/2, size), address, token, 0))
			fixture.Must(t, end.Send("out", source.SGEs(0, size/2, size), 0))
			end.Expect(fixture.Done(nd.RequestTypeWrite, "write"), fixture.Sent("out"), fixture.Received("in", size))
			fixture.SameBytes(t, "the Send", sink.Bytes[:size], fixture.Pattern(mine^1, size))
			fixture.SameBytes(t, "the Write before it", exposed.Bytes[:size], fixture.Pattern(mine^1, size))
			v.meet()

			// The fence keeps the Write from spoiling the Read.
			clear(source.Bytes)
			fixture.Must(t, end.Read("read", sink.SGEs(0, size/2, size), address, token, 0))
			fixture.Must(t, end.Write("fenced", source.SGEs(0, size), address, token, nd.OpReadFence))
			end.Expect(fixture.Done(nd.RequestTypeRead, "read"), fixture.Done(nd.RequestTypeWrite, "fenced"))
			fixture.SameBytes(t, "the Read", sink.Bytes[:size], fixture.Pattern(mine, size))
			v.meet()
		}
	})
}

func TestAProcessGetsOnlyWhatIsGranted(t *testing.T) {
	const size = 8192
	for name, takeBack := range map[string]func(*fixture.End, *mr.MemoryWindow) error{
		"Invalidate": func(end *fixture.End, window *mr.MemoryWindow) error {
			defer end.Expect(fixture.Done(nd.RequestTypeInvalidate, nil))
			return end.Invalidate(nil, window, 0)
		},
		"Close":  func(_ *fixture.End, window *mr.MemoryWindow) error { return window.Close() },
		"bounds": nil,
	} {
		t.Run(name, func(t *testing.T) {
			inEitherMemory(t, func(t *testing.T, v *voice, memory func(int) []byte) {
				end, buffer, window := v.connected(qp.Config{}), v.Register(memory(size), nd.MRAllowLocalWrite), v.NewWindow()
				fixture.Must(t, end.Bind(nil, buffer.Region, window, buffer.Bytes, nd.OpAllowWrite))
				end.Expect(fixture.Done(nd.RequestTypeBind, nil))
				address, token := v.swapPlaces(buffer.At(0), window.GetRemoteToken())
				if !v.isClient {
					if v.meet(); takeBack != nil {
						fixture.Must(t, takeBack(end, window))
					}
					v.meet()
					fixture.Want(t, end.AwaitEnd(), nd.AccessViolation)
					fixture.SameBytes(t, "the window", buffer.Bytes, fixture.Pattern(1, size))
					return
				}
				for range 20 { // by when an allocation is lent
					fixture.Must(t, end.Write(nil, v.Filled(1, size).All(), address, token, 0))
					end.Expect(fixture.Done(nd.RequestTypeWrite, nil))
				}
				v.meet()
				if v.meet(); takeBack == nil {
					address++
				}
				fixture.Must(t, end.Write("bad", v.Filled(2, size).All(), address, token, 0))
				fixture.Must(t, end.Send("later", nil, 0))
				end.Expect(fixture.Failed(nd.RequestTypeWrite, "bad", nd.AccessViolation), fixture.Failed(nd.RequestTypeSend, "later", nd.Canceled))
			})
		})
	}
}

func TestBothProcessesLearnThatASendWasTooLong(t *testing.T) {
	v := duet(t)
	end := v.connected(qp.Config{})
	if v.isClient {
		fixture.Must(t, end.Send("long", v.Zeros(1000).All(), nd.OpSilentSuccess))
		end.Expect(fixture.Failed(nd.RequestTypeSend, "long", nd.DataError))
	} else {
		fixture.Must(t, end.Receive("short", v.Zeros(999).All()))
		end.Expect(fixture.Failed(nd.RequestTypeReceive, "short", nd.DataOverrun))
	}
}

func TestOnlyASolicitedSendWakesASleepingProcess(t *testing.T) {
	v := duet(t)
	end := v.connected(qp.Config{})
	if v.isClient {
		for _, flags := range []nd.OpFlags{0, nd.OpSendAndSolicitEvent} {
			v.meet()
			fixture.Must(t, end.Send(nil, nil, flags))
			end.Expect(fixture.Sent(nil))
			v.meet()
		}
		return
	}
	fixture.Must(t, end.Receive(0, nil))
	fixture.Must(t, end.Receive(1, nil))
	notify := fixture.Start(t, func(ov *nd.Overlapped) error { return end.ReceiveCQ.NotifyAsync(nd.NotifySolicited, ov) })
	v.meet()
	v.meet()
	fixture.Want(t, notify.Err(), nd.Pending)
	v.meet()
	fixture.Must(t, fixture.Outcome(t, notify))
	end.Expect(fixture.Received(0, 0), fixture.Received(1, 0))
	v.meet()
}

func TestAProcessWaitsForASharedReceiveAndThenDisconnects(t *testing.T) {
	const count = 1000
	v := duet(t)
	if v.isClient {
		end := v.connected(qp.Config{InitiatorQueueDepth: count + 1, InlineDataSize: 8})
		fixture.Must(t, end.Receive("never", nil))
		for i := range count {
			fixture.Must(t, end.Send(nil, []nd.SGE{{Buffer: fmt.Appendf(nil, "%8d", i)}}, nd.OpInline|nd.OpSilentSuccess|nd.OpDefer))
		}
		fixture.Must(t, end.Send("last", nil, 0))
		v.meet()
		end.Expect(fixture.Sent("last"))
		fixture.Must(t, end.Connector.Disconnect(fixture.Context(t)))
		end.Expect(fixture.Failed(nd.RequestTypeReceive, "never", nd.Canceled))
		return
	}
	shared, inbox := v.NewSRQ(srq.Config{}), v.Zeros(8)
	end := v.NewEndOn(shared, qp.Config{})
	v.join(end, v.listen(), fixture.Reads)
	v.meet()
	for i := range count {
		fixture.Must(t, shared.Receive(i, inbox.All()))
		end.Expect(fixture.Received(i, 8))
		fixture.Equal(t, "the message", string(inbox.Bytes), fmt.Sprintf("%8d", i))
	}
	fixture.Must(t, shared.Receive("last", nil))
	fixture.Must(t, end.Connector.NotifyDisconnect(fixture.Context(t)))
	end.Expect(fixture.Received("last", 0))
}
