package lobby

import (
	"io"
	"net"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/netdirect-go/netdirect/wv"
)

// The tests run on a fake clock, so the durations that they compare are exact.

// A hall is a lobby on pipes. A client's request is one byte.
type hall struct {
	*Lobby
	queue     chan net.Conn // a nil stands for a failed accept
	closed    chan struct{}
	delivered chan wv.Acceptor
}

type hallSocket struct {
	net.Listener
	*hall
}

func (s hallSocket) Close() error {
	close(s.closed)
	return nil
}

func (s hallSocket) Accept() (net.Conn, error) {
	select {
	case conn := <-s.queue:
		if conn == nil {
			return nil, syscall.EMFILE
		}
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

type request struct {
	wv.Acceptor
	conn net.Conn
}

func (r request) Close() error { return r.conn.Close() }

func greetByte(conn net.Conn) wv.Acceptor {
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		conn.Close()
		return nil
	}
	return request{conn: conn}
}

func inHall(t *testing.T, listening bool, test func(*testing.T, *hall)) {
	synctest.Test(t, func(t *testing.T) {
		h := &hall{queue: make(chan net.Conn, 4*capacity), closed: make(chan struct{}), delivered: make(chan wv.Acceptor, 1)}
		h.Lobby = Open(hallSocket{hall: h}, greetByte)
		if listening {
			_ = h.Listen(func(a wv.Acceptor) { h.delivered <- a })
		}
		test(t, h)
		select {
		case <-h.closed:
		default:
			h.Close()
		}
	})
}

func (h *hall) arrive() net.Conn {
	client, server := net.Pipe()
	h.queue <- server
	return client
}

func (h *hall) ask() net.Conn {
	client := h.arrive()
	_, _ = client.Write([]byte{1}) // if it fails, nothing is delivered
	return client
}

func awaitHangUp(client net.Conn) { _, _ = io.ReadAll(client) }

func takes(t *testing.T, want time.Duration, work func()) {
	t.Helper()
	began := time.Now()
	if work(); time.Since(began) != want {
		t.Fatalf("it took %v, want %v", time.Since(began), want)
	}
}

func TestSilentClientIsDroppedAtTheDeadline(t *testing.T) {
	inHall(t, true, func(t *testing.T, h *hall) {
		takes(t, 10*time.Second, func() { awaitHangUp(h.arrive()) })
	})
}

func TestDeliveredRequestHasNoDeadline(t *testing.T) {
	inHall(t, true, func(t *testing.T, h *hall) {
		client := h.ask()
		time.AfterFunc(time.Hour, func() { client.Close() })
		takes(t, time.Hour, func() { awaitHangUp((<-h.delivered).(request).conn) })
	})
}

func TestFullLobbyTurnsOverInItsGraceTime(t *testing.T) {
	inHall(t, true, func(t *testing.T, h *hall) {
		for range 3 * 256 {
			h.arrive()
		}
		synctest.Wait()
		if waiting := len(h.queue); waiting != 2*256 {
			t.Fatalf("%d clients wait outside, want all but 256", waiting)
		}
		takes(t, 3*250*time.Millisecond, func() { h.ask(); <-h.delivered })
	})
}

func TestLobbyOutlastsFailedAccepts(t *testing.T) {
	inHall(t, true, func(t *testing.T, h *hall) {
		for range 2 * capacity {
			h.queue <- nil
		}
		takes(t, 2*capacity*retryTime, func() { h.ask(); <-h.delivered })
	})
}

func TestRequestBeforeListenIsRefused(t *testing.T) {
	inHall(t, false, func(t *testing.T, h *hall) {
		takes(t, 0, func() { awaitHangUp(h.ask()) })
	})
}

func TestCloseSendsEverybodyAwayAtOnce(t *testing.T) {
	for _, clients := range []int{1, capacity} {
		inHall(t, true, func(t *testing.T, h *hall) {
			var last net.Conn
			for range clients {
				last = h.arrive()
			}
			synctest.Wait()
			takes(t, 0, func() { h.Close(); awaitHangUp(last) })
		})
	}
}
