package transfer

import (
	"bytes"
	"context"
	"errors"
	"net/netip"
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

var softIWARP = fixture.Target{Name: "iwarp", Provider: "iwarp", Address: netip.MustParseAddr("127.0.0.1"), Transport: fixture.SoftIWARP}

// holdWrite repeats a Write until the proxy holds some of it, and returns what awaits that one.
func holdWrite(ctx context.Context, t *testing.T, p *proxy, remote *transfer.Remote, data []byte) (result func() error) {
	finished := make(chan error, 1)
	finished <- nil
	fixture.Eventually(t, func() error {
		p.hold(16 * kib) // which only a data connection has carried
		if p.held() > 32*kib {
			return nil
		}
		select {
		case err := <-finished:
			must(t, err)
			go func() { finished <- remote.Write(ctx, transfer.Block{Buffer: data}) }()
		default:
		}
		return errors.New("the proxy holds no Write")
	})
	return func() error { return <-finished }
}

func TestHeldBackWriteNeverLandsLate(t *testing.T) {
	t.Parallel()
	needOwnNetwork(t)
	for _, way := range []string{"canceled", "retried", "redialled"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			memory, older, newer := alloc(t, 2*mib), fixture.Pattern(1, 2*mib), fixture.Pattern(2, 2*mib)
			server, config, address := newEngine(t, configOf(softIWARP)), configOf(softIWARP), freeAddress(softIWARP)
			rails := []transfer.RailState{transfer.RailUp, transfer.RailUp}
			if way == "redialled" { // Only the proxy leads there, so the server hears nothing of the Close.
				config.LocalAddresses, address, rails = []netip.Addr{softIWARP.Address}, "[::1]:0", rails[:1]
			}
			expose(t, server, "pool", memory, transfer.ReadWrite)
			address = listen(t, server, address)
			p, client := newProxy(t, address), newEngine(t, config)
			peer := dial(t, client, p.address)
			awaitRails(t, peer, rails...)
			remote := open(t, peer, "pool")
			writeOnEveryRail(t, peer, remote, older)

			ctx, cancel := context.WithCancel(fixture.Context(t))
			defer cancel()
			result := holdWrite(ctx, t, p, remote, older)
			switch way {
			case "canceled":
				cancel()
				_ = result() // On a slow machine it has been retried by now.
			case "retried":
				must(t, result())
				fixture.Equal(t, "whether the rail counts retries", peer.Stats().Rails[0].Retries > 0, true)
			case "redialled":
				p.hold(0)
				must(t, peer.Close())
				_ = result()
				remote = open(t, dial(t, client, newProxy(t, address).address), "pool")
			}
			clear(older)
			write(t, remote, 0, newer)
			for _, f := range p.release() {
				<-f.done
			}
			fixture.SameBytes(t, "the segment", memory, newer)
		})
	}
}

func TestMessagesSurviveCuts(t *testing.T) {
	t.Parallel()
	needOwnNetwork(t)
	server, config := newEngine(t, configOf(softIWARP)), configOf(softIWARP)
	config.LocalAddresses = []netip.Addr{softIWARP.Address}
	p, client := newProxy(t, listen(t, server, "[::1]:0")), newEngine(t, config)
	peer := dial(t, client, p.address)
	const count = 60
	message := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i*i*i%(400*kib)) }
	echoed := fixture.Go(t, func() error {
		for range count {
			m, err := server.Receive(fixture.Context(t))
			if err == nil {
				err = m.From.Send(fixture.Context(t), m.Data)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	sent := fixture.Go(t, func() (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = peer.Send(fixture.Context(t), message(i))
		}
		return err
	})
	for i := range count {
		fixture.SameBytes(t, "an echo", receive(t, client).Data, message(i))
		if i%3 == 0 {
			p.cut()
		}
	}
	must(t, errors.Join(sent(), echoed()))
}
