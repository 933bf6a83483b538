package ndnet

import (
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// The peer pads its hello, and offers the least of limits.
func TestWireFormat(t *testing.T) {
	each(t, func(t *testing.T, on target) {
		l, peer := on.listen(t), newRawPeer(t, on)
		answer, err := peer.connect(l, rawHello+"padding")
		fixture.Must(t, err)
		order, mode := "\x0f", "\x01"
		if on.usesCredits() && (on.listening != nil || !on.Strict) {
			order, mode = "\x0a", "\x00"
		}
		fixture.Equal(t, "the hello", answer[:13], "ndnet\x04\x10"+order+"\x00\x00\x10\x00"+mode)

		conn := accept(t, l)
		peer.send("\x01\x04\x06\x00\x00\x00\x00\x00ping")
		fixture.Equal(t, "the stream", readAll(t, conn), "ping")

		text := strings.Repeat("x", 64)
		write(t, conn, []byte(text+"pong"))
		fixture.Equal(t, "the first message", peer.receive(), "\x00\x01"+order+"\x03\x04\x00\x00\x00"+text)
		fixture.Equal(t, "the second message", peer.receive(), "\x00\x00\x00\x03\x00\x00\x00\x00pong")
		fixture.Must(t, conn.Close())
		fixture.Equal(t, "the last message", peer.receive(), "\x03\x00\x00\x00\x00\x00\x00\x00")
		_ = peer.connector.Disconnect(fixture.Context(t)) // unless the other end has
	})
}

// The peer says that it receives on demand. So it gets more than its window, and grants nothing.
func TestWireFormatWithoutCredits(t *testing.T) {
	eachOf(t, targetsThat(func(on target) bool { return on.isTransport() && !on.usesCredits() }), func(t *testing.T, on target) {
		l, peer := on.listen(t), newRawPeer(t, on)
		created(peer.connect(l, rawHello[:8]+"\x40\x00\x00\x00\x01"))(t)
		conn, text := accept(t, l), strings.Repeat("x", 64)
		write(t, conn, []byte(text+text))
		for range 2 {
			fixture.Equal(t, "a message", peer.receive(), "\x00\x00\x00\x04\x00\x00\x00\x00"+text)
		}
		const beyondCredits = 20
		for range beyondCredits {
			peer.send("\x00\x00\x00\x00\x00\x00\x00\x00x")
		}
		peer.send("\x01\x00\x00\x00\x00\x00\x00\x00")
		fixture.Equal(t, "the stream", readAll(t, conn), text[:beyondCredits])
		fixture.Must(t, conn.Close())
		fixture.Equal(t, "the last message", peer.receive(), "\x03\x00\x00\x00\x00\x00\x00\x00")
	})
}

func TestViolationsEndTheConnection(t *testing.T) {
	const empty = "\x00\x00\x00\x00\x00\x00\x00\x00"
	eachPath(t, func(t *testing.T, on target) {
		l := on.listen(t)
		for reason, messages := range map[string][]string{
			"header needs 8": {"short"},
			"flags 0x80":     {"\x80" + empty[1:]},
			"had not closed": {"\x04" + empty[1:]},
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
func (on target) rawPipe(t *testing.T) (net.Conn, *rawPeer) {
	t.Helper()
	l, peer := on.listen(t), newRawPeer(t, on)
	defer l.Close()
	created(peer.connect(l, rawHello))(t)
	peer.send(grant(4))
	return accept(t, l), peer
}

// grant is a message that returns credits for Receives of 64 bytes.
func grant(credits byte) string { return string([]byte{0, credits, 6, 0, 0, 0, 0, 0}) }
