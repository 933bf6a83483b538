package ndnet

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A rawPeer is an ND program that writes the bytes of ndnet/wire.md by hand.
type rawPeer struct {
	t         *testing.T
	on        target
	adapter   *adapter.Adapter
	receives  *cq.CompletionQueue
	pair      *qp.QueuePair
	connector *cm.Connector
	listener  *cm.Listener
	token     nd.LocalToken
	memory    []byte // what is not used yet
}

// rawHello is version 4, with 4 Receives for 64 bytes each, a window of 256, and Receives posted in advance.
const rawHello = "ndnet\x04\x04\x06\x00\x01\x00\x00\x00"

func created[T any](object T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		fixture.Must(t, err)
		return object
	}
}

func newRawPeer(t *testing.T, on target) *rawPeer {
	t.Helper()
	a := created(adapter.Open(on.Address, on.Options()...))(t)
	t.Cleanup(func() { a.Close() })
	p := &rawPeer{t: t, on: on, adapter: a, memory: make([]byte, 4096)}
	p.receives = created(a.CreateCompletionQueue(cq.Config{}))(t)
	sends := created(a.CreateCompletionQueue(cq.Config{}))(t)
	p.pair = created(a.CreateQueuePair(qp.Config{ReceiveCQ: p.receives, InitiatorCQ: sends}))(t)
	p.connector = created(a.CreateConnector())(t)
	region := created(a.CreateMemoryRegion())(t)
	fixture.Must(t, region.Register(p.memory, nd.MRAllowLocalWrite))
	p.token = region.GetLocalToken()
	for range 4 {
		sge := p.take(8 + 64)
		fixture.Must(t, p.pair.Receive(sge[0].Buffer, sge))
	}
	return p
}

func (p *rawPeer) take(size int) []nd.SGE {
	sge := []nd.SGE{{Buffer: p.memory[:size], MemoryRegionToken: p.token}}
	p.memory = p.memory[size:]
	return sge
}

func (p *rawPeer) listen() string {
	p.listener = created(p.adapter.CreateListener())(p.t)
	fixture.Must(p.t, p.listener.Bind(netip.AddrPortFrom(p.on.Address, 0)))
	fixture.Must(p.t, p.listener.Listen(0))
	return created(p.listener.GetLocalAddress())(p.t).String()
}

func (p *rawPeer) awaitRequest() {
	fixture.Must(p.t, p.listener.GetConnectionRequest(fixture.Context(p.t), p.connector))
}

// connect returns the listener's private data, also after a refusal.
func (p *rawPeer) connect(l net.Listener, hello string) (string, error) {
	ctx := fixture.Context(p.t)
	err := p.connector.Connect(ctx, p.pair, l.Addr().(*net.TCPAddr).AddrPort(), cm.Params{PrivateData: []byte(hello)})
	answer := created(p.connector.GetPrivateData())(p.t)
	if err == nil {
		err = p.connector.CompleteConnect(ctx)
	}
	return string(answer), err
}

func (p *rawPeer) send(message string) {
	sge := p.take(len(message))
	copy(sge[0].Buffer, message)
	fixture.Must(p.t, p.pair.Send(nil, sge, 0))
}

func (p *rawPeer) receive() string {
	var results [1]nd.Result
	created(p.receives.Wait(fixture.Context(p.t), results[:]))(p.t)
	fixture.Must(p.t, results[0].Err())
	return string(results[0].RequestContext.([]byte)[:results[0].BytesTransferred])
}

// dialLater is for a Dial that is meant to fail.
func (on target) dialLater(ctx context.Context, address string) <-chan error {
	done := make(chan error, 1)
	go func() {
		conn, err := on.dialer().DialContext(ctx, "tcp", address)
		if err == nil {
			conn.Close()
		}
		done <- err
	}()
	return done
}
