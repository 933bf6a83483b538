package ndnet

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The peer pads its hello, and offers the least of limits.
func TestWireFormat(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		l, peer := on.listen(t), newRawPeer(t, on)
		answer, err := peer.connect(l, rawHello+"padding")
		fixture.Must(t, err)
		fixture.Equal(t, "the hello", answer[:13], "ndnet\x03\x10\x0a\x00\x00\x10\x00\x00")

		conn := accept(t, l)
		peer.send("\x01\x04\x06\x00\x00\x00\x00\x00ping")
		fixture.Equal(t, "the confirmation", peer.receive(), "\x00\x01\x0a\x00\x00\x00\x00\x00")
		got, err := io.ReadAll(conn)
		fixture.Must(t, err)
		fixture.Equal(t, "the stream", string(got), "ping")

		text := strings.Repeat("x", 64)
		write(t, conn, []byte(text+"pong"))
		fixture.Equal(t, "the first message", peer.receive(), "\x00\x00\x00\x07\x04\x00\x00\x00"+text)
		fixture.Equal(t, "the second message", peer.receive(), "\x00\x00\x00\x07\x00\x00\x00\x00pong")
		closed := make(chan error, 1)
		go func() { closed <- conn.Close() }()
		peer.send(grant(3))
		fixture.Equal(t, "the last message", peer.receive(), "\x03\x01\x0a\x00\x00\x00\x00\x00")
		fixture.Must(t, errors.Join(peer.connector.Disconnect(fixture.Context(t)), <-closed))
	})
}

func TestViolationsEndTheConnection(t *testing.T) {
	const empty = "\x00\x00\x00\x00\x00\x00\x00\x00"
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		for reason, messages := range map[string][]string{
			"header needs 8": {"short"},
			"flags 0x80":     {"\x80" + empty[1:]},
			"granted 5 Rec":  {"\x00\x05\x06" + empty[3:]},
			"of order 31":    {"\x00\x04\x1f" + empty[3:]},
			"granted 1 byte": {empty[:4] + "\x01\x00\x00\x00"},
			"after the end":  {"\x01" + empty[1:], empty + "more"},
		} {
			peer := newRawPeer(t, on)
			_, err := peer.connect(l, rawHello)
			fixture.Must(t, err)
			conn := accept(t, l)
			for _, message := range messages {
				peer.send(message)
			}
			fixture.Must(t, peer.connector.NotifyDisconnect(fixture.Context(t)))
			_, err = conn.Write([]byte{1})
			wantError(t, err, "write", syscall.ECONNRESET, nd.ConnectionAborted, "broke the ndnet protocol", reason)
		}
	})
}

// rawPipe connects a raw peer that has granted its Receives.
func (on target) rawPipe(t *testing.T, config *ndnet.ListenConfig) (net.Conn, *rawPeer) {
	t.Helper()
	l, peer := created(config.Listen(t.Context(), "tcp", on.anyPort()))(t), newRawPeer(t, on)
	defer l.Close()
	created(peer.connect(l, rawHello))(t)
	peer.send(grant(4))
	return accept(t, l), peer
}

// grant is a message that returns credits for Receives of 64 bytes.
func grant(credits byte) string { return string([]byte{0, credits, 6, 0, 0, 0, 0, 0}) }
