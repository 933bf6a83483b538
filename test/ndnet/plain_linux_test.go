package ndnet

import (
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestPlainTCPUnlessAnEndAsksForIWARP(t *testing.T) {
	onPlainTCP(t, func(t *testing.T, plain target) {
		ends := map[string]target{
			"nothing":      plain,
			"iwarp":        overIWARP,
			"a keep-alive": {dialing: []adapter.Option{adapter.WithKeepAlive(time.Minute)}},
		}
		for server, listening := range ends {
			for _, host := range []string{plainHost, ""} {
				for _, acceptTCP := range []bool{false, true} {
					config := ndnet.ListenConfig{Provider: listening.Provider, Options: listening.dialing, AcceptTCP: acceptTCP}
					l := created(config.Listen(t.Context(), "tcp", host+":0"))(t)
					defer l.Close()
					for client, dialing := range ends {
						near, far := dialing.dial(t, plainHost+":"+portOf(l)), accept(t, l)
						wantPeers(t, near, far)
						want := "iwarp iwarp"
						if client == "nothing" && server == "nothing" {
							want = "tcp tcp"
						}
						fixture.Equal(t, "a dialer with "+client+" and a listener with "+server, ndnet.ProviderOf(near)+" "+ndnet.ProviderOf(far), want)
					}
				}
			}
		}
	})
}

// Were it accepted, a program without AcceptTCP would serve anybody who speaks TCP.
func TestPlainListenerTakesNoOtherTCPClient(t *testing.T) {
	onPlainTCP(t, func(t *testing.T, on target) {
		l := on.listen(t)
		stranger := dialTCP(t, l.Addr().String())
		write(t, stranger, []byte("GET / HTTP/1.1\r\nHost: peer\r\n\r\n"))
		if n, err := stranger.Read(make([]byte, 1)); err == nil {
			t.Errorf("it has answered with %d bytes", n)
		}
		wantPeers(t, on.dial(t, l.Addr().String()), accept(t, l))
	})
}

// Package net waits for minutes, so this looks only at the option.
func TestPlainTCPHasKeepAlive(t *testing.T) {
	onPlainTCP(t, func(t *testing.T, plain target) {
		for _, on := range []target{reference, plain} {
			client, server := on.pipe(t)
			for _, conn := range []net.Conn{client, server} {
				fixture.Must(t, created(conn.(*net.TCPConn).SyscallConn())(t).Control(func(fd uintptr) {
					fixture.Equal(t, "SO_KEEPALIVE", created(unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE))(t), 1)
					fixture.Equal(t, "TCP_KEEPIDLE", created(unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE))(t), 15)
				}))
			}
		}
	})
}
