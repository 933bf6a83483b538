package ndnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// Both ends write, read for a while, and close, so that confirmations, grants and
// the two Closes cross in every order. No Close may fail or wait for long.
func TestClosesCrossTraffic(t *testing.T) {
	eachTransport(t, func(t *testing.T, on target) {
		rounds := uint64(200)
		if on.IsDevice() {
			rounds = 10
		}
		lossy := ndnet.ReadStats().LossyCloses
		l := created((&ndnet.ListenConfig{Provider: on.Provider}).Listen(t.Context(), "tcp", on.anyPort()))(t)
		defer l.Close()
		dialer, data := &ndnet.Dialer{Provider: on.Provider}, noise(1, window)
		for seed := range rounds {
			client, err := dialer.DialContext(t.Context(), "tcp", l.Addr().String())
			client, server := guard(t, client, err), accept(t, l)
			served := fixture.Go(t, func() error { return talkAndClose(server, data, rand.New(rand.NewPCG(seed, 0))) })
			talked := fixture.Go(t, func() error { return talkAndClose(client, data, rand.New(rand.NewPCG(seed, 1))) })
			if err := errors.Join(served(), talked()); err != nil {
				t.Fatalf("round %d: %v", seed, err)
			}
		}
		fixture.Eventually(t, func() error {
			if open := ndnet.ReadStats().Connections; open > 0 {
				return fmt.Errorf("%d connections are left", open)
			}
			return nil
		})
		fixture.Equal(t, "lossy Closes", ndnet.ReadStats().LossyCloses, lossy)
	})
}

// talkAndClose writes the start of data, and reads some of what the peer has written of it.
func talkAndClose(conn net.Conn, data []byte, random *rand.Rand) error {
	size := func() int { return random.IntN(1 << random.IntN(19)) }
	if err := inPieces(data[:size()], random.Uint64(), conn.Write); err != nil && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	if random.IntN(2) == 0 {
		if err := closeWrite(conn); err != nil {
			return err
		}
		got, err := io.ReadAll(io.LimitReader(conn, int64(size())))
		if err != nil || !bytes.HasPrefix(data, got) {
			return fmt.Errorf("read %d bytes that may differ: %w", len(got), err)
		}
	}
	return conn.Close()
}
