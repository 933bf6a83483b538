package listen

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"
)

// A Greeting is how a client offers to use its TCP connection as it is, without iWARP. It
// is sent as the private data of an MPA request, so that a listener which does not know
// it can refuse it in the ordinary way. One that agrees sends it back in an MPA reply.
type Greeting string

func (g Greeting) frame(key string) string {
	const wantsCRC, revision = 0x40, 1
	return string(binary.BigEndian.AppendUint16(append([]byte(key), wantsCRC, revision), uint16(len(g)))) + string(g)
}

func (g Greeting) request() string { return g.frame(mpaKey) }
func (g Greeting) reply() string   { return g.frame("MPA ID Rep Frame") }

// Offer greets a listener, under the deadline of conn, and reports whether that has agreed.
func (g Greeting) Offer(conn net.Conn) bool {
	_, err := io.WriteString(conn, g.request())
	expected := g.reply()
	for buffer := make([]byte, len(expected)); err == nil && expected != ""; {
		var n int
		n, err = conn.Read(buffer[:len(expected)])
		if !strings.HasPrefix(expected, string(buffer[:n])) {
			return false
		}
		expected = expected[n:]
	}
	return expected == ""
}

// take consumes a client's greeting, which has arrived, and agrees.
func (g Greeting) take(conn net.Conn) error {
	_, err := io.ReadFull(conn, make([]byte, len(g.request())))
	if err == nil {
		_, err = io.WriteString(conn, g.reply())
	}
	return err
}

// peekFor returns a client's first bytes, as soon as they are all of expected or differ from it.
// After SilenceTime it returns what there is, and says that the client is silent.
func peekFor(client *net.TCPConn, expected string) (first string, isSilent bool) {
	_ = client.SetReadDeadline(time.Now().Add(SilenceTime)) // it is open
	defer client.SetReadDeadline(time.Time{})               //nolint:errcheck // as above
	for pause := time.Millisecond; ; pause *= 2 {
		arrived, err := peek(client, len(expected))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return first, true
		}
		if first = arrived; first == "" || first == expected || !strings.HasPrefix(expected, first) {
			return first, false
		}
		time.Sleep(pause) // because a peek cannot wait for more than there is
	}
}
