package pollset

import (
	"net"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watchMany adds one end of count connections, and returns their other ends.
func watchMany(t *testing.T, set *Set, count int, notified chan<- int) (watches []*Watch, peers []*net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	for i := range count {
		peer, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
		must(t, err)
		conn, err := listener.AcceptTCP()
		must(t, err)
		raw, err := conn.SyscallConn()
		must(t, err)
		w := &Watch{Notify: func() { notified <- i }}
		must(t, raw.Control(func(fd uintptr) { w.Socket = fd }))
		must(t, set.Add(w))
		t.Cleanup(func() {
			set.Remove(w)
			conn.Close()
			peer.Close()
		})
		watches, peers = append(watches, w), append(peers, peer)
	}
	return watches, peers
}

func TestEachEventNotifiesOnlyItsWatch(t *testing.T) {
	const count = groupSize + 9
	var set Set
	notified := make(chan int, count)
	watches, peers := watchMany(t, &set, count, notified)
	expect := func(want int) {
		t.Helper()
		select {
		case got := <-notified:
			if got != want {
				t.Fatalf("watch %d was notified, want %d", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("watch %d was not notified", want)
		}
	}
	for i, peer := range peers {
		switch i % 3 {
		case 0:
			_, err := peer.Write([]byte{1})
			must(t, err)
		case 1:
			must(t, peer.CloseWrite())
		case 2:
			must(t, peer.SetLinger(0)) // so that Close resets
			must(t, peer.Close())
		}
		expect(i)
		if i < 3 { // the event lasts, and the group that was full has room again
			must(t, set.Add(watches[i]))
			expect(i)
		}
	}
	set.Wait()
}

func TestRemovingEveryWatchEndsTheGoroutines(t *testing.T) {
	const count = 5
	var set Set
	notified := make(chan int, count)
	watches, _ := watchMany(t, &set, count, notified)
	for _, w := range watches {
		if first, second := set.Remove(w), set.Remove(w); !first || second {
			t.Errorf("Remove reported %v and then %v", first, second)
		}
	}
	set.Wait()
	if len(notified) > 0 {
		t.Errorf("watch %d was notified with no event", <-notified)
	}
}
