package softcm

import (
	"io"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/wv"
)

// The tests run on a fake clock, so the durations that they compare are exact.

// A pipeServer is a listener on pipes. A client's request is one byte.
type pipeServer struct {
	wv.Listener
	queue     chan net.Conn // a nil stands for a failed accept
	closed    chan struct{}
	delivered chan wv.Acceptor
}

// A pipeSocket is the Transport of a pipeServer, and its listening socket.
type pipeSocket struct{ *pipeServer }

func (s pipeSocket) Listen(netip.AddrPort) (net.Listener, error) { return s, nil }
func (pipeSocket) AddrPort(net.Addr) netip.AddrPort              { return netip.AddrPort{} }
func (pipeSocket) Addr() net.Addr                                { return nil }

func (s pipeSocket) Close() error {
	close(s.closed)
	return nil
}

func (s pipeSocket) Accept() (net.Conn, error) {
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

func (pipeSocket) ReadRequest(conn net.Conn) (_ Responder, valid bool) {
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return nil, false
	}
	return silentResponder{}, true
}

type silentResponder struct{ Responder }

func (silentResponder) SendReject(net.Conn, []byte) error { return nil }

func withServer(t *testing.T, listening bool, test func(*testing.T, *pipeServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &pipeServer{queue: make(chan net.Conn, 4*maxPendingHandshakes), closed: make(chan struct{}), delivered: make(chan wv.Acceptor, 1)}
		s.Listener, _ = NewListener(pipeSocket{s}, netip.AddrPort{})
		if listening {
			_ = s.Listen(func(a wv.Acceptor) { s.delivered <- a })
		}
		test(t, s)
		select {
		case <-s.closed:
		default:
			s.Close()
		}
	})
}

func (s *pipeServer) dial() net.Conn {
	client, server := net.Pipe()
	s.queue <- server
	return client
}

func (s *pipeServer) sendRequest() net.Conn {
	client := s.dial()
	_, _ = client.Write([]byte{1}) // If it fails, nothing is delivered.
	return client
}

func awaitHangUp(client net.Conn) { _, _ = io.ReadAll(client) }

func TestSilentClientIsDroppedAtTheDeadline(t *testing.T) {
	withServer(t, true, func(t *testing.T, s *pipeServer) {
		testenv.Takes(t, 10*time.Second, func() { awaitHangUp(s.dial()) })
	})
}

func TestDeliveredRequestHasNoDeadline(t *testing.T) {
	withServer(t, true, func(t *testing.T, s *pipeServer) {
		client := s.sendRequest()
		time.AfterFunc(time.Hour, func() { client.Close() })
		testenv.Takes(t, time.Hour, func() { awaitHangUp((<-s.delivered).(*acceptor).conn) })
	})
}

func TestSilentClientsMakeRoomAfterTheShortRequestTime(t *testing.T) {
	withServer(t, true, func(t *testing.T, s *pipeServer) {
		for range 3 * 256 {
			s.dial()
		}
		synctest.Wait()
		if waiting := len(s.queue); waiting != 2*256 {
			t.Fatalf("%d clients wait to be accepted, want all but 256", waiting)
		}
		testenv.Takes(t, 3*250*time.Millisecond, func() { s.sendRequest(); <-s.delivered })
	})
}

func TestListenerOutlastsFailedAccepts(t *testing.T) {
	withServer(t, true, func(t *testing.T, s *pipeServer) {
		for range 2 * maxPendingHandshakes {
			s.queue <- nil
		}
		testenv.Takes(t, 2*maxPendingHandshakes*retryTime, func() { s.sendRequest(); <-s.delivered })
	})
}

func TestRequestBeforeListenIsRefused(t *testing.T) {
	withServer(t, false, func(t *testing.T, s *pipeServer) {
		testenv.Takes(t, 0, func() { awaitHangUp(s.sendRequest()) })
	})
}

func TestCloseEndsPendingHandshakesAtOnce(t *testing.T) {
	for _, clients := range []int{1, maxPendingHandshakes} {
		withServer(t, true, func(t *testing.T, s *pipeServer) {
			var last net.Conn
			for range clients {
				last = s.dial()
			}
			synctest.Wait()
			testenv.Takes(t, 0, func() { s.Close(); awaitHangUp(last) })
		})
	}
}
