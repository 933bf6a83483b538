package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func listenForEndpoints(t *testing.T, target fixture.Target) *endpoint.Listener {
	t.Helper()
	listener, err := endpoint.Listen(fmt.Sprintf("[%v]:0", target.Address), target.Options()...)
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	return listener
}

// inBackground starts a Dial or an Accept. The endpoint is closed when the test ends.
func inBackground(t *testing.T, connect func(context.Context) (*endpoint.Endpoint, error)) (wait func() *endpoint.Endpoint) {
	var e *endpoint.Endpoint
	ctx := fixture.Context(t)
	connected := fixture.Go(t, func() (err error) {
		e, err = connect(ctx)
		return err
	})
	return func() *endpoint.Endpoint {
		t.Helper()
		must(t, connected())
		t.Cleanup(func() { must(t, e.Close()) })
		return e
	}
}

func startAccept(t *testing.T, listener *endpoint.Listener, config endpoint.Config) (wait func() *endpoint.Endpoint) {
	return inBackground(t, func(ctx context.Context) (*endpoint.Endpoint, error) { return listener.Accept(ctx, config) })
}

func startDial(t *testing.T, target fixture.Target, address string, config endpoint.Config) (wait func() *endpoint.Endpoint) {
	return inBackground(t, func(ctx context.Context) (*endpoint.Endpoint, error) {
		return endpoint.Dial(ctx, address, config, target.Options()...)
	})
}

// offering posts a Receive of buffer, and describes that in the private data.
func offering(buffer []byte) endpoint.Config {
	return endpoint.Config{Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
		region, err := e.Register(buffer, fixture.AllRights)
		if err != nil {
			return nil, err
		}
		if err := e.QueuePair().Receive("in", []nd.SGE{region.SGE(buffer)}); err != nil {
			return nil, err
		}
		return region.Remote(buffer).MarshalBinary()
	}}
}

func nextOf(t *testing.T, e *endpoint.Endpoint) nd.Result {
	t.Helper()
	result, err := e.Wait(fixture.Context(t))
	must(t, err)
	return result
}

func TestEndpointsSendAndReadBothWaysAndCloseEverything(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		listener, inboxes := listenForEndpoints(t, target), [][]byte{allocPages(t, 1), allocPages(t, 1)}
		accepted := startAccept(t, listener, offering(inboxes[0]))
		client := startDial(t, target, listener.Addr().String(), offering(inboxes[1]))()
		ends := []*endpoint.Endpoint{accepted(), client}
		must(t, listener.Close()) // The server's adapter must outlive it.

		for i, e := range ends {
			data := fixture.Pattern(i, 100)
			region, err := e.Register(data, nd.MRRDMAReadSink)
			must(t, err)
			must(t, e.QueuePair().Send("out", []nd.SGE{region.SGE(data)}, 0))
			fixture.Equal(t, "the Send", nextOf(t, e), sent("out"))
			fixture.Equal(t, "the Receive", nextOf(t, ends[1-i]), received("in", len(data)))

			var remote nd.RemoteBuffer
			must(t, remote.UnmarshalBinary(e.PeerData()))
			remote, err = remote.Slice(60, 40)
			must(t, err)
			must(t, e.QueuePair().Read("back", []nd.SGE{region.SGE(data[:40])}, remote.Address, remote.Token, 0))
			fixture.Equal(t, "the Read", nextOf(t, e), done(opRead, "back"))
			fixture.SameBytes(t, "what was read", data[:40], data[60:])
		}

		must(t, ends[0].QueuePair().Receive("late", nil))
		must(t, client.Close())
		result, err := ends[0].Wait(fixture.Context(t))
		fixture.Equal(t, "the last result", result, canceled(opReceive, "late"))
		want(t, err, nd.Canceled, ends[0].QueuePair().Err().Error())
		must(t, ends[0].Close())
		for _, e := range ends {
			_, err = e.Adapter().Query()
			want(t, err, nd.InvalidHandle)
			_, err = e.Register(inboxes[0], 0)
			want(t, err, nd.InvalidHandle, "endpoint is closed")
		}
	})
}

func TestEndpointsAddNothingToTheWireOfAnND2Peer(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		node, ctx := fixture.Open(t, target), fixture.Context(t)
		peer, theirs := node.NewEnd(qp.Config{}), node.Listen(0)
		own, shared := fixture.Open(t, target), allocPages(t, 1)
		queue := own.NewCQ(0)
		config := endpoint.Config{QueuePair: qp.Config{InitiatorCQ: queue}, Params: cm.Params{InboundReadLimit: -1, PrivateData: []byte("mine")}}
		dialed := inBackground(t, func(ctx context.Context) (*endpoint.Endpoint, error) {
			return endpoint.DialFrom(ctx, own.Adapter, theirs.Address.String(), config)
		})
		must(t, theirs.GetConnectionRequest(ctx, peer.Connector))
		data, err := peer.Connector.GetPrivateData()
		must(t, err)
		fixture.Equal(t, "the private data", string(bytes.TrimRight(data, "\x00")), "mine")
		inbound, outbound, err := peer.Connector.GetReadLimits()
		must(t, err)
		fixture.Equal(t, "the read limits", [2]int{inbound, outbound}, [2]int{16, 0})
		must(t, peer.Receive("first", nil))
		must(t, peer.Connector.Accept(ctx, peer.QueuePair, fixture.Reads))

		e := dialed()
		must(t, e.QueuePair().Send("out", nil, 0))
		peer.Expect(received("first", 0))
		fixture.Equal(t, "the result", fixture.Take(t, queue, 1)[0], sent("out"))
		region, err := e.Register(shared, 0)
		must(t, err)
		must(t, e.Close())
		want(t, region.Deregister(), nd.InvalidHandle)
		own.NewEnd(qp.Config{ReceiveCQ: queue}) // What the program gave is still open.
	})
}

func TestEndpointListenerRejectsPassesOverAndGoesOn(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		listener, ctx, errFull := listenForEndpoints(t, target), fixture.Context(t), errors.New("full")
		address := listener.Addr().String()
		refusals := []endpoint.Config{
			{Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
				return append([]byte("no, "), e.PeerData()[:3]...), errFull
			}},
			{QueuePair: qp.Config{ReceiveQueueDepth: -1}},
		}
		for i, config := range refusals {
			refusing := fixture.Go(t, func() error { _, err := listener.Accept(ctx, config); return err })
			_, err := endpoint.Dial(ctx, address, endpoint.Config{Params: cm.Params{PrivateData: []byte("Ann")}}, target.Options()...)
			want(t, err, nd.ConnectionRefused)
			if refused := new(endpoint.RefusedError); i > 0 {
				want(t, refusing(), nd.InvalidParameter5, "ReceiveQueueDepth")
			} else if !errors.As(err, &refused) || !bytes.HasPrefix(refused.PrivateData, []byte("no, Ann")) || !errors.Is(refusing(), errFull) {
				t.Fatalf("the rejection came as %#v", err)
			}
		}

		accepted := startAccept(t, listener, endpoint.Config{})
		if target.Has(fixture.AcceptAwaitsComplete) {
			quitter := fixture.Open(t, target).NewEnd(qp.Config{})
			must(t, quitter.Connector.Connect(ctx, quitter.QueuePair, listener.Addr(), cm.Params{}))
			must(t, quitter.Connector.Reject(nil))
		}
		startDial(t, target, " "+address+"\r\n", endpoint.Config{Params: cm.Params{PrivateData: []byte("Bob")}})()
		fixture.Equal(t, "the client", string(accepted().PeerData()[:3]), "Bob")

		if target.Has(fixture.AcceptAwaitsComplete) {
			waiting := fixture.Go(t, func() error { _, err := listener.Accept(ctx, endpoint.Config{}); return err })
			staller := fixture.Open(t, target).NewEnd(qp.Config{})
			must(t, staller.Connector.Connect(ctx, staller.QueuePair, listener.Addr(), cm.Params{}))
			must(t, listener.Close())
			want(t, waiting(), nd.Canceled)
		}
		must(t, listener.Close())
		_, err := listener.Accept(ctx, endpoint.Config{})
		want(t, err, nd.InvalidHandle, "closed")
	})
}

func TestEndpointAddresses(t *testing.T) {
	t.Parallel()
	for address, phrase := range map[string]string{
		"": "host:port", "127.0.0.1": "host:port", "::1:80": "[ipv6]:port", "127.0.0.1:": "port", "127.0.0.1:65536": "65535",
	} {
		_, err := endpoint.Listen(address)
		want(t, err, nd.InvalidAddress, phrase)
	}
	target := fixture.Targets()[0]
	listener, err := endpoint.Listen("localhost:0", target.Options()...)
	must(t, err)
	defer listener.Close()
	for _, host := range []string{"localhost", "", "[::ffff:127.0.0.1]"} {
		accepted := startAccept(t, listener, endpoint.Config{})
		startDial(t, target, fmt.Sprintf("%s:%d", host, listener.Addr().Port()), endpoint.Config{})()
		accepted()
	}
}

func TestEndpointWaitDoesNotAllocate(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		listener, ctx := listenForEndpoints(t, target), fixture.Context(t)
		accepted := startAccept(t, listener, offering(make([]byte, 8)))
		client := startDial(t, target, listener.Addr().String(), endpoint.Config{})()
		accepted()
		var remote nd.RemoteBuffer
		must(t, remote.UnmarshalBinary(client.PeerData()))
		data := make([]byte, 8)
		region, err := client.Register(data, 0)
		must(t, err)
		fixture.Equal(t, "the allocations", testing.AllocsPerRun(100, func() {
			err := client.QueuePair().Write(nil, []nd.SGE{region.SGE(data)}, remote.Address, remote.Token, 0)
			if _, waitErr := client.Wait(ctx); err != nil || waitErr != nil {
				t.Fatal(err, waitErr)
			}
		}), 0)
	})
}

func TestRegisterInOneCallAndDescribeAWindow(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, server := fixture.Pair(t, target, qp.Config{})
		region, err := server.Adapter.Register(nil, 0)
		want(t, err, nd.InvalidParameter, "Register: the buffer is nil")
		fixture.Equal(t, "the region is nil", region == nil, true)

		data, window := make([]byte, 64), server.NewWindow()
		region, err = server.Adapter.Register(data, nd.MRAllowLocalWrite)
		must(t, err)
		must(t, server.Bind("bind", region, window, data[8:], nd.OpAllowWrite))
		server.Expect(done(opBind, "bind"))
		remote, source := window.Remote(data[16:32]), client.Filled(1, 16)
		fixture.Equal(t, "the description", remote, nd.RemoteBuffer{Address: mr.Address(data) + 16, Length: 16, Token: window.GetRemoteToken()})
		must(t, client.Write(nil, source.All(), remote.Address, remote.Token, nd.OpSilentSuccess))
		fixture.Ping(client, server)
		fixture.SameBytes(t, "what was written", data[16:32], source.Bytes)
	})
}
