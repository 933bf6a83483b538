package ndnet

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) {
	if address := os.Getenv(peerVariable); address != "" {
		runPeer(address)
	}
	fixture.Main(m)
}

type target struct{ fixture.Target }

// These name a provider, or leave it to the address.
var (
	byDefault = target{}
	overIWARP = target{fixture.Target{Provider: "iwarp"}}
	overIBV   = target{fixture.Target{Provider: "ibv"}}
)

// each runs test on every target, alone, and checks that it leaks nothing.
func each(t *testing.T, test func(*testing.T, target)) {
	fixture.EachAlone(t, func(t *testing.T, on fixture.Target) {
		on.Strict = !on.IsDevice() // so that a Send without a Receive is fatal
		t.Setenv("ND_STRICT", strconv.FormatBool(on.Strict))
		t.Setenv("ND_CRC", strconv.FormatBool(on.CRC))
		test(t, target{on})
	})
}

// eachTransport is each for costly tests, and leaves out the variants that only
// change how the provider frames bytes.
func eachTransport(t *testing.T, test func(*testing.T, target)) {
	eachTransportThat(t, func(fixture.Target) bool { return true }, test)
}

func eachTransportThat(t *testing.T, applies func(fixture.Target) bool, test func(*testing.T, target)) {
	for _, on := range fixture.Targets() {
		if applies(on) && (on.Strict || on.IsDevice() && on.Address.Is4()) {
			t.Run(on.Name, func(t *testing.T) {
				fixture.CheckLeaks(t)
				t.Setenv("ND_STRICT", strconv.FormatBool(on.Strict))
				test(t, target{on})
			})
		}
	}
}

// eachSoftware runs test with the default provider, and with each of loopback's.
func eachSoftware(t *testing.T, test func(t *testing.T, provider string)) {
	providers := []string{""}
	for _, on := range fixture.Targets() {
		if !on.IsDevice() && on.Transport != fixture.ProviderDLL && !slices.Contains(providers, on.Provider) {
			providers = append(providers, on.Provider)
		}
	}
	for _, provider := range providers {
		t.Run("provider="+provider, func(t *testing.T) {
			fixture.CheckLeaks(t)
			test(t, provider)
		})
	}
}

func (on target) dialer() *ndnet.Dialer { return &ndnet.Dialer{Provider: on.Provider} }

func (on target) config() *ndnet.ListenConfig { return &ndnet.ListenConfig{Provider: on.Provider} }

func (on target) anyPort() string { return netip.AddrPortFrom(on.Address, 0).String() }

func (on target) listen(t *testing.T) net.Listener {
	t.Helper()
	return on.listenAt(t, on.anyPort())
}

func (on target) listenAt(t *testing.T, address string) net.Listener {
	t.Helper()
	l, err := on.config().Listen(t.Context(), "tcp", address)
	fixture.Must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func (on target) dial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := on.dialer().DialContext(fixture.Context(t), "tcp", address)
	return guard(t, conn, err)
}

func accept(t *testing.T, l net.Listener) net.Conn {
	t.Helper()
	defer time.AfterFunc(fixture.Patience, func() { l.Close() }).Stop()
	conn, err := l.Accept()
	return guard(t, conn, err)
}

// guard keeps a connection from hanging or outliving the test.
func guard(t *testing.T, conn net.Conn, err error) net.Conn {
	t.Helper()
	fixture.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	fixture.Must(t, conn.SetDeadline(time.Now().Add(fixture.Patience)))
	return conn
}

func (on target) pipe(t *testing.T) (client, server net.Conn) {
	t.Helper()
	l := on.listen(t)
	defer l.Close()
	return on.dial(t, l.Addr().String()), accept(t, l)
}

func write(t *testing.T, conn net.Conn, data []byte) {
	t.Helper()
	_, err := conn.Write(data)
	fixture.Must(t, err)
}

func closeWrite(conn net.Conn) error { return conn.(interface{ CloseWrite() error }).CloseWrite() }

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// wantError checks all three faces of an error: its type, net's cause and ND's status.
func wantError(t *testing.T, err error, op string, cause error, status nd.Status, phrases ...string) {
	t.Helper()
	if e, ok := err.(*net.OpError); !ok || e.Op != op || !errors.Is(err, cause) { //nolint:errorlint // it must not be wrapped
		t.Fatalf("got %T %v, want a *net.OpError of %q that matches %q", err, err, op, cause)
	}
	fixture.Want(t, err, status, phrases...)
}
