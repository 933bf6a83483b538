package conformance

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A bustle is two adapters with every kind of object, under traffic, and with
// every kind of call waiting. Only closing them, or a failure, ends it.
type bustle struct {
	nodes   [2]*fixture.Node
	ends    []*fixture.End
	objects []io.Closer               // all but the adapters
	workers map[string]func() error   // goroutines that run until a call fails
	pending map[string]*nd.Overlapped // calls that nothing completes

	t       *testing.T
	ctx     context.Context
	results atomic.Int64
}

func newBustle(t *testing.T, target fixture.Target) *bustle {
	near, far := fixture.Open(t, target), fixture.Open(t, target)
	b := &bustle{
		nodes: [2]*fixture.Node{near, far}, workers: map[string]func() error{}, pending: map[string]*nd.Overlapped{},
		t: t, ctx: fixture.Context(t),
	}
	shared, listener := far.NewSRQ(srq.Config{}), far.Listen(0)
	client, server := b.own(near.NewEnd(qp.Config{InitiatorQueueDepth: 8})), b.own(far.NewEndOn(shared, qp.Config{InitiatorQueueDepth: 8}))
	fixture.Join(client, server)
	b.addWaiters(client, server, shared, listener)
	b.addHandshake(b.own(near.NewEnd(qp.Config{})), b.own(far.NewEnd(qp.Config{})))
	b.addTraffic(client, server, shared)
	b.objects = append(b.objects, shared, listener)
	fixture.Eventually(t, func() error {
		if b.results.Load() < 20 {
			return errors.Join(errors.New("no traffic flows"), client.Err(), server.Err())
		}
		return nil
	})
	return b
}

func (b *bustle) own(e *fixture.End) *fixture.End {
	b.ends = append(b.ends, e)
	b.objects = append(b.objects, e.QueuePair, e.Connector, e.ReceiveCQ, e.InitiatorCQ)
	return e
}

func (b *bustle) buffer(e *fixture.End, size int) fixture.Buffer {
	buffer := e.Zeros(size)
	b.objects = append(b.objects, buffer.Region)
	return buffer
}

// repeat runs step until it fails for another reason than a full queue.
func (b *bustle) repeat(name string, step func() error) {
	b.workers[name] = fixture.Go(b.t, func() error {
		for b.ctx.Err() == nil {
			if err := step(); err != nil && !errors.Is(err, nd.NoMoreEntries) {
				return err
			}
			runtime.Gosched()
		}
		return b.ctx.Err()
	})
}

func (b *bustle) addWaiters(client, server *fixture.End, shared *srq.SharedReceiveQueue, listener fixture.Listener) {
	vacant, idle, flag := server.NewConnector(), client.NewCQ(0), b.buffer(server, 1)
	b.objects = append(b.objects, vacant, idle)
	b.pending["Notify"] = notify(b.t, idle, nd.NotifyAny)
	b.pending["shared Notify"] = start(b.t, shared.NotifyAsync)
	b.pending["NotifyDisconnect"] = start(b.t, client.Connector.NotifyDisconnectAsync)
	b.pending["the peer's NotifyDisconnect"] = start(b.t, server.Connector.NotifyDisconnectAsync)
	b.repeat("GetConnectionRequest", func() error { return listener.GetConnectionRequest(b.ctx, vacant) })
	b.repeat("Notify", func() error { return client.ReceiveCQ.Notify(b.ctx, nd.NotifyErrors) })
	b.repeat("idle Wait", func() error { return errorOf(idle.Wait(b.ctx, make([]nd.Result, 1))) })
	b.repeat("WaitByte", func() error { return server.WaitByte(b.ctx, &flag.Bytes[0], 1) })
}

// addHandshake leaves a Connect unanswered.
func (b *bustle) addHandshake(client, server *fixture.End) {
	listener := server.Listen(0)
	b.objects = append(b.objects, listener)
	b.pending["Connect"] = fixture.Request(client, server, listener, cm.Params{})
}

func (b *bustle) addTraffic(client, server *fixture.End, shared *srq.SharedReceiveQueue) {
	const size = 20 * kib
	source, sink, inbox, exposed := b.buffer(client, size), b.buffer(client, size), b.buffer(server, size), b.buffer(server, size)
	window := client.NewWindow()
	b.objects = append(b.objects, window)
	from, into, receive, address, token := source.All(), sink.All(), inbox.All(), exposed.At(0), exposed.Token()

	// One message at a time, so that none finds the shared queue empty.
	b.repeat("Send", func() error {
		if err := shared.Receive(nil, receive); err != nil {
			return err
		}
		if err := postWhenRoom(b.ctx, func() error { return client.Send(nil, from, nd.OpDefer) }); err != nil {
			return err
		}
		return errorOf(server.ReceiveCQ.Wait(b.ctx, make([]nd.Result, 1)))
	})
	b.repeat("Write", func() error { return client.Write(nil, from, address, token, nd.OpSilentSuccess) })
	b.repeat("Read", func() error { return client.Read(nil, into, address, token, 0) })
	b.repeat("Bind", func() error {
		if err := client.Bind(nil, source.Region, window, source.Bytes, nd.OpAllowRead); err != nil {
			return err
		}
		return postWhenRoom(b.ctx, func() error { return client.Invalidate(nil, window, 0) })
	})
	results := make([]nd.Result, 2)
	b.repeat("Wait", func() error {
		server.InitiatorCQ.GetResults(results)
		n, err := client.InitiatorCQ.Wait(b.ctx, results)
		b.results.Add(int64(n))
		return err
	})
}
