package ndnet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func eachReusing(t *testing.T, test func(*testing.T, target)) {
	eachOf(t, targetsThat(func(on target) bool { return on.isTransport() && on.Transport == fixture.SharedMem }), test)
}

func pairOf(conn net.Conn) uint64 {
	stats, _ := ndnet.StatsOf(conn)
	return stats.QueuePair.ID
}

// reusedPipe connects until a connection has the queue pair of an earlier one. It calls use
// on each of the earlier ones, and returns their closed ends too.
func (on target) reusedPipe(t *testing.T, l net.Listener, use func(client, server net.Conn)) (client, server net.Conn, closed []net.Conn) {
	t.Helper()
	seen := map[uint64]bool{}
	for end := time.Now().Add(fixture.Patience); time.Now().Before(end); {
		client, server = on.dial(t, l.Addr().String()), accept(t, l)
		if seen[pairOf(client)] {
			return client, server, closed
		}
		seen[pairOf(client)], closed = true, append(closed, client, server)
		use(client, server)
		fixture.Must(t, errors.Join(client.Close(), server.Close()))
	}
	t.Fatal("each dial has made a new queue pair")
	return nil, nil, nil
}

func TestNothingOfAClosedConnectionReachesTheNext(t *testing.T) {
	eachReusing(t, func(t *testing.T, on target) {
		client, server, closed := on.reusedPipe(t, on.listen(t), func(client, server net.Conn) {
			for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
				write(t, ends[0], []byte("unread"))
				created(ends[1].Read(make([]byte, 1)))(t)
			}
			for _, conn := range []net.Conn{client, server} {
				fixture.Must(t, errors.Join(closeWrite(conn), conn.(interface{ CloseRead() error }).CloseRead(), conn.SetDeadline(time.Now())))
			}
		})
		fixture.Equal(t, "the client's address at the server", server.RemoteAddr().String(), client.LocalAddr().String())
		for _, old := range closed {
			if address := client.LocalAddr().String(); old.LocalAddr().String() == address || old.RemoteAddr().String() == address {
				t.Errorf("an earlier connection has the address %s too", address)
			}
			_, readErr := old.Read(make([]byte, 1))
			_, writeErr := old.Write([]byte("stale"))
			for _, err := range []error{readErr, writeErr, closeWrite(old), old.SetDeadline(time.Now()), old.Close()} {
				if !errors.Is(err, net.ErrClosed) {
					t.Errorf("a call on a closed connection returned %v", err)
				}
			}
		}
		for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
			read := fixture.Go(t, func() error {
				if got, err := io.ReadAll(ends[1]); err != nil || string(got) != "next" {
					return fmt.Errorf("read %q: %w", got, err)
				}
				return nil
			})
			write(t, ends[0], []byte("next"))
			fixture.Must(t, errors.Join(closeWrite(ends[0]), read()))
		}
	})
}

func TestDialAfterACloseReachesOnlyThePresentListener(t *testing.T) {
	eachReusing(t, func(t *testing.T, on target) {
		for _, isReplaced := range []bool{false, true} {
			l := on.listen(t)
			client, server, _ := on.reusedPipe(t, l, func(_, _ net.Conn) {})
			fixture.Must(t, errors.Join(l.Close(), server.Close()))
			created(io.ReadAll(client))(t) // so that its queue pair is spare as soon as it closes
			address := l.Addr().String()
			if isReplaced {
				l = on.listenAt(t, address)
			}
			fixture.Must(t, client.Close())
			if isReplaced {
				write(t, on.dial(t, address), []byte{1})
				created(accept(t, l).Read(make([]byte, 1)))(t)
			} else if _, err := on.dialContext(fixture.Context(t), "tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("a dial to a closed listener returned %v", err)
			}
		}
	})
}

// The listener is a raw peer, which answers a Close with its own and then stays silent.
func TestDialOnASpareQueuePairEndsWithItsContext(t *testing.T) {
	const onDemand, closed, open = "\x01", "\x03\x00\x00\x00\x00\x00\x00\x00", "\x04\x00\x00\x00\x00\x00\x00\x00"
	eachReusing(t, func(t *testing.T, on target) {
		for end := time.Now().Add(fixture.Patience); time.Now().Before(end); {
			peer := newRawPeer(t, on)
			address := peer.listen()
			accepted := fixture.Go(t, func() error {
				peer.awaitRequest()
				return peer.connector.Accept(fixture.Context(t), peer.pair, cm.Params{PrivateData: []byte(rawHello[:12] + onDemand)})
			})
			conn := on.dial(t, address)
			fixture.Must(t, accepted())
			peer.send(closed)
			created(io.ReadAll(conn))(t)
			fixture.Must(t, conn.Close())
			ctx, cancel := context.WithCancel(fixture.Context(t))
			dialed := on.dialLater(ctx, address)

			var results [2]nd.Result
			for taken := 0; taken < len(results); {
				taken += created(peer.receives.Wait(fixture.Context(t), results[taken:]))(t)
			}
			cancel()
			select {
			case err := <-dialed:
				if !errors.Is(err, context.Canceled) {
					t.Fatalf("the dial returned %v", err)
				}
			case <-time.After(20 * time.Second): // less than the dial's own limit for one request
				t.Fatal("the dial has outlasted its context")
			}
			if second := results[1]; second.Err() == nil { // or else the dial came too late for the queue pair
				fixture.Equal(t, "the request", string(second.RequestContext.([]byte)[:second.BytesTransferred]), open)
				fixture.Must(t, peer.connector.NotifyDisconnect(fixture.Context(t)))
				return
			}
		}
		t.Fatal("no dial has asked on the old queue pair")
	})
}

// Each connection carries one byte value. Its client may leave at any point, and so may its server.
func TestShortConnectionsKeepToTheirOwnBytes(t *testing.T) {
	const clients, dials, longest, seed = 4, 150, 100_000, 1
	eachReusing(t, func(t *testing.T, on target) {
		l := on.listen(t)
		go func() {
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				go func() {
					defer conn.Close()
					var first [1]byte
					if _, err := io.ReadFull(conn, first[:]); err == nil && first[0]%8 != 0 {
						_, _ = io.Copy(conn, io.MultiReader(bytes.NewReader(first[:]), conn)) // The client checks the echo.
					}
				}()
			}
		}()
		call := func(random *rand.Rand) error {
			conn, err := on.dialContext(fixture.Context(t), "tcp", l.Addr().String())
			if err != nil {
				return err
			}
			defer conn.Close()
			sent := bytes.Repeat([]byte{byte(random.Uint32())}, 1+random.IntN(longest>>random.IntN(16)))
			_, err = conn.Write(sent)
			switch isEchoed := sent[0]%8 != 0; {
			case random.IntN(4) == 0:
				return nil
			case !isEchoed:
				sent = nil
			case err != nil:
				return err
			}
			_ = closeWrite(conn) // fails only if it is closed
			if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
				return fmt.Errorf("seed %d: %d bytes came back for %d: %w", seed, len(got), len(sent), err)
			}
			return nil
		}
		var waits []func() error
		for client := range uint64(clients) {
			waits = append(waits, fixture.Go(t, func() (err error) {
				random := rand.New(rand.NewPCG(seed, client))
				for i := 0; i < dials && err == nil; i++ {
					err = call(random)
				}
				return err
			}))
		}
		for _, wait := range waits {
			fixture.Must(t, wait())
		}
	})
}
