package ndnet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// peerVariable turns the test binary into a client of the address that it holds,
// and roleVariable names what the client does.
const peerVariable, roleVariable = "NDNET_TEST_PEER", "NDNET_TEST_ROLE"

// After its role, a peer closes its connection and exits at once.
var roles = map[string]func(net.Conn) error{
	// It writes a window's worth, never reads, and waits for its standard input to end.
	"write": func(conn net.Conn) error {
		_, err := conn.Write(noise(1, window))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return err
	},
	// It echoes one byte, and copies the rest of the stream to its standard output.
	"greet": func(conn net.Conn) error {
		_, err := io.CopyN(conn, conn, 1)
		if err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
		return err
	},
	// It reads one byte.
	"leave": func(conn net.Conn) error {
		_, err := conn.Read(make([]byte, 1))
		return err
	},
	// It gets a page, says so once it has idled, and waits for its standard input to end.
	"get": func(conn net.Conn) error {
		dial := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
		response, err := (&http.Client{Transport: &http.Transport{DialContext: dial}}).Get("http://peer/")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		time.Sleep(200 * time.Millisecond)
		fmt.Println("idle")
		_, err = io.Copy(io.Discard, os.Stdin)
		return err
	},
}

func runPeer(address string) {
	conn, err := ndnet.Dial(context.Background(), address)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(roles[os.Getenv(roleVariable)](conn), conn.Close()); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func (on target) peer(t *testing.T, l net.Listener, role string) *exec.Cmd {
	peer := exec.CommandContext(fixture.Context(t), created(os.Executable())(t))
	peer.Env = append(os.Environ(), peerVariable+"="+l.Addr().String(), roleVariable+"="+role, "ND_PROVIDER="+on.Provider)
	peer.Stderr = os.Stderr
	return peer
}

func TestPeerThatClosesAndExitsAtOnceIsNoReset(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		l := on.listen(t)
		exited := fixture.Go(t, on.peer(t, l, "leave").Run)
		conn := accept(t, l)
		write(t, conn, []byte{1})
		fixture.Must(t, exited())
		fixture.Equal(t, "the stream", string(created(io.ReadAll(conn))(t)), "")
		fixture.Must(t, conn.Close())
	})
}
