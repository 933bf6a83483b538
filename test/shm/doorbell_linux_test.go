package shm

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A bellPeer is a scripted peer that has been offered a doorbell.
type bellPeer struct {
	*rawPeer
	end   *fixture.End
	bit   int
	words *[8]atomic.Uint64 // the count of armings, and then the bits
}

// joinWithDoorbells connects peers of one process, which wake the host until each has an offer.
// The first is offered one only once there is a second.
func joinWithDoorbells(t *testing.T, host *fixture.Node, process byte, count int) []*bellPeer {
	peers := make([]*bellPeer, count)
	for i := range peers {
		end := host.NewEnd(qp.Config{})
		peers[i] = &bellPeer{rawPeer: join(t, end), end: end}
	}
	wake := []byte{'W', process, 0, 0, 0, 0, 0, 0, 0}
	for _, p := range peers {
		for range wakesPerOffer {
			p.say(wake)
		}
		p.await(p.hasNoPacketUnread)
	}
	for _, p := range peers {
		for range wakesPerOffer {
			p.say(wake)
		}
		offer, file := p.hear()
		fixture.Equal(t, "the offer's type", offer[0], 'D')
		p.bit, p.words = int(le.Uint16(offer[1:])), (*[8]atomic.Uint64)(unsafe.Pointer(&p.mapFile(file, lineSize)[0]))
	}
	return peers
}

func (p *bellPeer) hasNoPacketUnread() bool {
	raw, err := p.conn.SyscallConn()
	fixture.Must(p.t, err)
	var unread int
	fixture.Must(p.t, raw.Control(func(fd uintptr) { unread, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) }))
	fixture.Must(p.t, err)
	return unread == 0
}

func (p *bellPeer) ring() { p.words[1+p.bit/64].Or(1 << (p.bit % 64)) }

// exchange puts a Send without a packet, calls wake, and waits for the Send to be taken while nobody polls.
func (p *bellPeer) exchange(wake func()) {
	fixture.Must(p.t, p.end.Receive(nil, nil))
	p.publish(requests, recordSend|recordLast, 0, nil, nil)
	wake()
	p.await(func() bool { return p.word(theirSide+consumedAt).Load() == p.written[requests] })
}

func TestOnePacketWakesEveryConnectionThatHasRung(t *testing.T) {
	peers := joinWithDoorbells(t, fixture.Open(t, target), 1, 3)
	for range 20 {
		peers[0].exchange(func() {
			peers[0].ring()
			peers[1].say([]byte{'W'})
		})
	}
}

func TestAWakeUpIsNotLostWithTheConnectionThatCarriedIt(t *testing.T) {
	peers := joinWithDoorbells(t, fixture.Open(t, target), 1, 2)
	for _, p := range peers { // after which the doorbell is armed, and no packet is left
		var before uint64
		p.exchange(func() {
			before = p.words[0].Load()
			p.say([]byte{'W'})
		})
		p.await(p.hasNoPacketUnread)
		p.await(func() bool { return p.words[0].Load() != before })
	}
	peers[0].exchange(func() {
		peers[0].ring()
		fixture.Must(t, peers[1].end.Flush())
	})
}

func TestTwoProcessesGetTwoDoorbells(t *testing.T) {
	host := fixture.Open(t, target)
	faulty, sound := joinWithDoorbells(t, host, 1, 2), joinWithDoorbells(t, host, 2, 2)
	for i := range faulty[0].words {
		faulty[0].words[i].Store(1<<64 - 1)
	}
	if sound[0].words[0].Load() == 1<<64-1 {
		t.Fatal("they share one")
	}
	faulty[0].say([]byte{'W'})
	sound[0].exchange(func() {
		sound[0].ring()
		sound[0].say([]byte{'W'})
	})
}

// Each connection has a completion queue and a goroutine at both ends. Some end early, and
// the sizes have the rings start over and skip their holes.
func TestManyConnectionsLoseNoWakeUpAndNoByte(t *testing.T) {
	const connections, calls, longest = 40, 150, 100_000
	clients, servers := fixture.Open(t, target), fixture.Open(t, target)
	data := fixture.Pattern(1, 2*longest)
	var running []func() error
	for seed := range uint64(connections) {
		client, server := clients.NewEnd(qp.Config{}), servers.NewEnd(qp.Config{})
		fixture.Join(client, server)
		source, echoed, inbox := client.Register(data, 0), client.Zeros(longest), server.Zeros(longest)
		fixture.Must(t, server.Receive(nil, inbox.All()))
		random := rand.New(rand.NewPCG(seed, 0))
		count := 1 + random.IntN(calls)
		take := func(queue *cq.CompletionQueue) (int, error) {
			var results [1]nd.Result
			_, err := queue.Wait(fixture.Context(t), results[:])
			return results[0].BytesTransferred, errors.Join(err, results[0].Err())
		}
		running = append(running, fixture.Go(t, func() (err error) {
			for i := 0; i < count && err == nil; i++ {
				var size int
				if size, err = take(server.ReceiveCQ); err == nil { // The client sends no more until it has the echo.
					err = errors.Join(server.Receive(nil, inbox.All()), server.Send(nil, inbox.SGEs(0, size), nd.OpSilentSuccess))
				}
			}
			return err
		}), fixture.Go(t, func() (err error) {
			for i := 0; i < count && err == nil; i++ {
				start, size := random.IntN(longest), random.IntN(longest>>random.IntN(12))
				if err = errors.Join(client.Receive(nil, echoed.All()), client.Send(nil, source.SGEs(start, start+size), nd.OpSilentSuccess)); err != nil {
					break
				}
				var got int
				if got, err = take(client.ReceiveCQ); err == nil && string(echoed.Bytes[:got]) != string(data[start:start+size]) {
					err = errors.New("an echo differs")
				}
			}
			return errors.Join(err, client.Flush())
		}))
	}
	for _, wait := range running {
		fixture.Must(t, wait())
	}
}
