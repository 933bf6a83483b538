package ndnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A talker is one end of a random conversation. Each end writes the start of endless.
type talker struct {
	conn          net.Conn
	seed          uint64
	toWrite       int
	toRead        int // before it closes
	waitsForWrite bool

	written, read     int
	writeErr, readErr error
}

func newTalker(conn net.Conn, seed uint64, largestOrder int) *talker {
	random := rand.New(rand.NewPCG(seed, 0))
	k := &talker{conn: conn, seed: seed, toWrite: randomSize(random, largestOrder), toRead: overflow, waitsForWrite: random.IntN(4) > 0}
	if random.IntN(3) == 0 { // Two such ends would wait for each other, were they to finish their Writes.
		k.toRead = randomSize(random, largestOrder)
		k.waitsForWrite = k.waitsForWrite && k.toWrite <= 64<<10
	}
	return k
}

// randomSize favours the largest order, which fills every buffer.
func randomSize(random *rand.Rand, largestOrder int) int {
	return random.IntN(1<<min(random.IntN(largestOrder+6), largestOrder) + 1)
}

// untilDone repeats step, with pieces of random sizes and deadlines that may pass at any point.
func untilDone(random *rand.Rand, size int, setDeadline func(time.Time) error, step func(from, to int) (int, error)) (done int, err error) {
	for done < size && (err == nil || errors.Is(err, os.ErrDeadlineExceeded)) {
		var deadline time.Time
		if random.IntN(4) == 0 {
			deadline = time.Now().Add(time.Duration(random.IntN(1<<random.IntN(20)) - 100))
		}
		if err = setDeadline(deadline); err == nil {
			var n int
			n, err = step(done, min(size, done+randomSize(random, 18)))
			done += n
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return done, nil
	}
	return done, err
}

var errChanged = errors.New("the bytes differ")

func (k *talker) talk() error {
	wrote := make(chan struct{})
	go func() {
		defer close(wrote)
		k.written, k.writeErr = untilDone(rand.New(rand.NewPCG(k.seed, 1)), k.toWrite, k.conn.SetWriteDeadline, func(from, to int) (int, error) {
			return k.conn.Write(endless()[from:to])
		})
		_ = closeWrite(k.conn) // unless either end has closed
	}()
	buffer := make([]byte, 1<<18)
	k.read, k.readErr = untilDone(rand.New(rand.NewPCG(k.seed, 2)), k.toRead, k.conn.SetReadDeadline, func(from, to int) (int, error) {
		n, err := k.conn.Read(buffer[:to-from])
		if !bytes.HasPrefix(endless()[from:], buffer[:n]) {
			return 0, errChanged
		}
		return n, err
	})
	if k.waitsForWrite {
		<-wrote
	}
	err := k.conn.Close()
	<-wrote
	return err
}

// check holds what k has seen against what its peer has done.
func (k *talker) check(on target, peer *talker) error {
	peerLeftEarly := !errors.Is(peer.readErr, io.EOF)
	mayBeReset := peerLeftEarly && on.hasSockets() // as TCP is by bytes that come after a Close
	switch {
	case errors.Is(k.readErr, errChanged):
		return fmt.Errorf("after %d bytes: %w", k.read, k.readErr)
	case k.read > peer.written:
		return fmt.Errorf("it read %d bytes of %d", k.read, peer.written)
	case k.writeErr != nil && !peerLeftEarly && !errors.Is(k.writeErr, net.ErrClosed):
		return fmt.Errorf("the peer read on, but: %w", k.writeErr)
	case errors.Is(k.readErr, io.EOF):
		if k.read != peer.written && (!on.isTCP() || !mayBeReset) { // A Write may take the error of a socket.
			return fmt.Errorf("the stream ended after %d bytes of %d", k.read, peer.written)
		}
	case !mayBeReset:
		return k.readErr
	}
	return nil
}

// Both ends write and read at once, in pieces of every size, under deadlines. Either may
// close before it has read all, or in the middle of a Write.
func TestRandomConversations(t *testing.T) {
	test := func(t *testing.T, on target) {
		rounds, largestOrder := uint64(60), 22
		if on.IsDevice() || runtime.GOOS == "windows" { // which may be emulated
			rounds, largestOrder = 16, 21
		}
		l := on.listen(t)
		for seed := range rounds {
			client := newTalker(on.dial(t, l.Addr().String()), 2*seed, largestOrder)
			server := newTalker(accept(t, l), 2*seed+1, largestOrder)
			served, talked := fixture.Go(t, server.talk), fixture.Go(t, client.talk)
			if err := errors.Join(served(), talked(), client.check(on, server), server.check(on, client)); err != nil {
				t.Fatalf("seed %d: %v\nclient: %+v\nserver: %+v", seed, err, client, server)
			}
		}
		awaitStats(t, func(now ndnet.Stats) bool { return now.Connections == 0 })
	}
	eachOf(t, append(targetsThat(func(on target) bool { return on.isTransport() || on.Strict }), reference), test)
}
