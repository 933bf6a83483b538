package clients

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/ndnet"
)

// patience turns a hang into a failure.
const patience = 2 * time.Minute

// A route is one way from a client to its server.
type route struct {
	dialer ndnet.Dialer
	config ndnet.ListenConfig
}

// eachRoute runs test with the defaults, on iwarp, and with the credits that a card needs.
func eachRoute(t *testing.T, test func(*testing.T, context.Context, *route)) {
	for name, options := range map[string][]adapter.Option{
		"default": nil,
		"iwarp":   {adapter.WithProvider("iwarp")},
		"credits": {adapter.WithStrict(true)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			test(t, ctx, &route{ndnet.Dialer{Options: options}, ndnet.ListenConfig{Options: options}})
		})
	}
}

// eachServer runs test with a server on ndnet itself, and with one on TCP behind a proxy.
// Clients dial address.
func eachServer(t *testing.T, test func(t *testing.T, ctx context.Context, r *route, server net.Listener, address string)) {
	eachRoute(t, func(t *testing.T, ctx context.Context, r *route) {
		t.Run("direct", func(t *testing.T) {
			l := r.listen(t)
			test(t, ctx, r, l, l.Addr().String())
		})
		t.Run("proxy", func(t *testing.T) {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			defer l.Close()
			test(t, ctx, r, l, r.proxy(t, l.Addr()))
		})
	})
}

func (r *route) listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := r.config.Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// proxy passes ndnet's clients on to a server, and returns the address for them.
func (r *route) proxy(t *testing.T, server net.Addr) string {
	t.Helper()
	l := r.listen(t)
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			go relay(near, server)
		}
	}()
	return l.Addr().String()
}

// relay leaves it to the two ends to notice what is missing.
func relay(near net.Conn, server net.Addr) {
	defer near.Close()
	far, err := net.Dial(server.Network(), server.String())
	if err != nil {
		return
	}
	defer far.Close()
	var copying sync.WaitGroup
	for to, from := range map[net.Conn]net.Conn{near: far, far: near} {
		copying.Go(func() {
			_, _ = io.Copy(to, from)
			_ = to.(interface{ CloseWrite() error }).CloseWrite()
		})
	}
	copying.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// eachSizeAtOnce runs calls of many sizes beside each other. The largest exceeds every buffer.
func eachSizeAtOnce(t *testing.T, call func(data []byte) error) {
	var calling sync.WaitGroup
	for size := 1; size < 4<<20; size = 3*size + 1 {
		calling.Go(func() {
			if err := call(noise(size)); err != nil {
				t.Errorf("%d bytes: %v", size, err)
			}
		})
	}
	calling.Wait()
}
