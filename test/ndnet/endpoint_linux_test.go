package ndnet

// These tests are of package endpoint, which shares ndnet's addresses and listener.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// serveEndpoints accepts clients until the test ends, and returns the port.
func serveEndpoints(t *testing.T, address string, config endpoint.Config, options ...adapter.Option) uint16 {
	l := created(endpoint.Listen(address, options...))(t)
	served := fixture.Go(t, func() error {
		for {
			e, err := l.Accept(context.Background(), config)
			if errors.Is(err, nd.Canceled) || errors.Is(err, nd.InvalidHandle) {
				return nil
			}
			defer e.Close()
		}
	})
	t.Cleanup(func() { fixture.Must(t, errors.Join(l.Close(), served())) })
	return l.Addr().Port()
}

func TestEndpointOnEveryAddressServesEveryProvider(t *testing.T) {
	fixture.CheckLeaks(t)
	port := serveEndpoints(t, ":0", endpoint.Config{})
	clients := map[netip.Addr][]string{netip.MustParseAddr("127.0.0.1"): {"shm", "iwarp"}}
	for _, device := range testenv.Devices() {
		clients[device] = []string{"ibv"}
	}
	for host, providers := range clients {
		for _, provider := range providers {
			address := netip.AddrPortFrom(host, port).String()
			defer created(endpoint.Dial(fixture.Context(t), address, endpoint.Config{}, adapter.WithProvider(provider)))(t).Close()
		}
	}
}

func TestEndpointTriesEachAddressOfAName(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		addLink(t, "192.0.2.1/24", "2001:db8::1/64")
		setHostsFile(t, "192.0.2.1 both\n2001:db8::1 both\n127.0.0.2 local\n127.0.0.3 local\n")
		const refused, silent, rejected, nowhere = 80, 81, 82, 83
		defer created(net.Listen("tcp", fmt.Sprint("192.0.2.1:", silent)))(t).Close()
		serveEndpoints(t, fmt.Sprint("192.0.2.1:", rejected), endpoint.Config{Prepare: func(*endpoint.Endpoint) ([]byte, error) {
			return []byte("no"), io.EOF
		}})
		serveEndpoints(t, fmt.Sprint("127.0.0.3:", refused), endpoint.Config{})
		for _, port := range []int{refused, silent, rejected} {
			serveEndpoints(t, fmt.Sprint("[2001:db8::1]:", port), endpoint.Config{})
		}

		var open []*endpoint.Endpoint
		config := endpoint.Config{Prepare: func(e *endpoint.Endpoint) ([]byte, error) {
			open = append(open, e)
			e.OnClose(func() { open = open[1:] })
			return nil, nil
		}}
		shared := created(adapter.Open(netip.MustParseAddr("192.0.2.1")))(t)
		defer shared.Close()
		wantPeer := func(want string) func(*endpoint.Endpoint, error) {
			return func(e *endpoint.Endpoint, err error) {
				t.Helper()
				fixture.Must(t, err)
				defer e.Close()
				fixture.Equal(t, "the peer", created(e.Connector().GetPeerAddress())(t).String(), want)
				fixture.Equal(t, "only Prepare's last endpoint is open", len(open) == 1 && open[0] == e, true)
			}
		}
		ctx := fixture.Context(t)
		wantPeer("127.0.0.3:80")(endpoint.Dial(ctx, "local:80", config))
		wantPeer("[2001:db8::1]:80")(endpoint.Dial(ctx, "both:80", config))
		wantPeer("[2001:db8::1]:81")(endpoint.Dial(ctx, "both:81", config))
		wantPeer("[2001:db8::1]:80")(endpoint.DialFrom(ctx, shared, "both:80", config))

		_, err := endpoint.Dial(ctx, fmt.Sprint("both:", rejected), config)
		fixture.Equal(t, "a rejection is final", errors.As(err, new(*endpoint.RefusedError)), true)
		_, err = endpoint.Dial(ctx, fmt.Sprint("both:", nowhere), config)
		fixture.Want(t, err, nd.ConnectionRefused, "192.0.2.1")
		fixture.Equal(t, "the open endpoints", len(open), 0)
	})
}

func TestEndpointReturnsToASilentAddress(t *testing.T) {
	inNewNetwork(t, func(t *testing.T) {
		addLink(t, "192.0.2.1/24", "2001:db8::1/64")
		setHostsFile(t, "192.0.2.1 both\n2001:db8::1 both\n")
		busy := created(endpoint.Listen("192.0.2.1:80"))(t)
		defer busy.Close()
		stranger := created(net.Listen("tcp", "[2001:db8::1]:80"))(t)
		served := fixture.Go(t, func() error {
			conn, err := stranger.Accept() // The dial has given up on the first address.
			if err != nil {
				return err
			}
			stranger.Close()
			conn.Close()
			e, err := busy.Accept(fixture.Context(t), endpoint.Config{})
			return errors.Join(err, e.Close())
		})
		e := created(endpoint.Dial(fixture.Context(t), "both:80", endpoint.Config{}))(t)
		defer e.Close()
		fixture.Must(t, served())
	})
}

// serverVariable gives a child the address to dial.
const serverVariable = "NDNET_TEST_SERVER"

// The kernel resets the connections of a process that is killed with data unread.
func TestEndpointCloseReportsAPeerThatWasKilled(t *testing.T) {
	if isChild() {
		created(endpoint.Dial(t.Context(), os.Getenv(serverVariable), endpoint.Config{}, adapter.WithProvider("iwarp")))(t)
		time.Sleep(fixture.Patience)
		return
	}
	l := created(endpoint.Listen("127.0.0.1:0", adapter.WithProvider("iwarp")))(t)
	defer l.Close()
	peer := peer{Cmd: childOf(t)}
	peer.Env = append(peer.Env, serverVariable+"="+l.Addr().String())
	fixture.Must(t, peer.Start())
	defer peer.kill()
	e := created(l.Accept(fixture.Context(t), endpoint.Config{}))(t)
	defer e.Close()
	peer.stop(t, 0)
	fixture.Must(t, e.QueuePair().Send(nil, nil, 0))
	created(e.Wait(fixture.Context(t)))(t)
	peer.kill()
	fixture.Want(t, e.Close(), nd.ConnectionAborted, "the peer may lack")
}
