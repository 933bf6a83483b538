package main

import (
	"context"
	"encoding/binary"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
)

// A server owns the table. Its program takes no part in gets and puts: it only records which
// clients are connected, and forwards notices of changes. It never writes a word that clients
// change, because a card's atomics may not be atomic with the processor's.
type server struct {
	listener *endpoint.Listener
	table    []byte
	region   *mr.MemoryRegion
	lastID   clientID
	visits   sync.Map // from *endpoint.Endpoint to *visit
	running  sync.WaitGroup

	mu        sync.Mutex // guards announced and changed
	announced [slotCount]version
	changed   chan struct{} // closed, and replaced, when announced changes
}

func listen(address netip.AddrPort, option adapter.Option) (_ *server, err error) {
	if address.Addr().IsUnspecified() {
		return nil, cli.Errorf(nd.InvalidAddress, "the table is on one adapter, so give one address of this host in place of %v", address.Addr())
	}
	s := &server{changed: make(chan struct{})}
	if s.listener, err = endpoint.Listen(address.String(), option); err != nil {
		return nil, err
	}
	// On shm, clients then reach the table with no help from this process.
	if s.table, err = mr.Alloc(tableSize); err == nil {
		s.region, err = s.listener.Adapter().Register(s.table, nd.MRAllowRemoteRead|nd.MRAllowRemoteWrite|nd.MRAllowRemoteAtomic)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// close waits for the goroutines, whose context has ended.
func (s *server) close() {
	s.running.Wait()
	s.listener.Close() // and with it the adapter and the region
	_ = mr.Free(s.table)
}

func (s *server) word(offset int) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&s.table[offset]))
}

var errTurnedAway = errors.New("a client was turned away")

// serve accepts clients until ctx ends or the adapter fails.
func (s *server) serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for {
		e, err := s.listener.Accept(ctx, endpoint.Config{Prepare: s.prepare})
		if err == nil {
			v, _ := s.visits.Load(e)
			s.running.Go(func() { v.(*visit).serve(ctx) })
		} else if !errors.Is(err, errTurnedAway) {
			return err
		}
	}
}

// prepare begins a visit, which lasts until its endpoint is closed.
func (s *server) prepare(e *endpoint.Endpoint) (privateData []byte, err error) {
	v := &visit{Endpoint: e, server: s, notice: make([]byte, inboxSize)}
	s.visits.Store(e, v)
	e.OnClose(func() {
		s.visits.Delete(e)
		v.leaveSeat()
	})
	return v.prepare()
}

// announce wakes the watchers if a slot from first to last has a new version.
func (s *server) announce(first, last slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isNews := false
	for at := first; at <= last; at++ {
		if v := state(s.word(at.stateOffset()).Load()).version(); v != s.announced[at] {
			s.announced[at], isNews = v, true
		}
	}
	if isNews {
		close(s.changed)
		s.changed = make(chan struct{})
	}
}

// A visit is the server's end of one client's connection.
type visit struct {
	*endpoint.Endpoint
	server *server
	id     clientID // 0 without a seat
	inbox  nd.RemoteBuffer
	notice []byte
	region *mr.MemoryRegion
	told   [slotCount]version
}

func (v *visit) prepare() (privateData []byte, err error) {
	offer, err := greeting.Cut(v.PeerData(), ourGreeting, greeting.Client)
	if err != nil {
		return []byte(err.Error()), errTurnedAway
	}
	if v.inbox.UnmarshalBinary(offer) != nil || v.inbox.Length != inboxSize {
		return []byte("the client offers no inbox of the right size"), errTurnedAway
	}
	if !v.takeSeat() {
		return []byte("it has all the clients that it can serve"), errTurnedAway
	}
	if v.region, err = v.Register(v.notice, 0); err != nil {
		return nil, err
	}
	if err := v.QueuePair().Receive(nil, nil); err != nil {
		return nil, err
	}
	s := v.server
	return s.region.Remote(s.table).AppendBinary(binary.BigEndian.AppendUint32([]byte(ourGreeting), uint32(v.id)))
}

func (v *visit) takeSeat() bool {
	s := v.server
	for range seatCount + 1 {
		s.lastID++
		if s.lastID != 0 && s.word(s.lastID.seatOffset()).CompareAndSwap(0, uint64(s.lastID)) {
			v.id = s.lastID
			return true
		}
	}
	return false
}

// leaveSeat lets others take the locks of a client whose endpoint is closed.
func (v *visit) leaveSeat() {
	if v.id != 0 {
		v.server.word(v.id.seatOffset()).Store(0)
	}
}

func (v *visit) serve(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		_ = v.Connector().NotifyDisconnect(ctx) // However it ends, the client is gone.
		stop()
	}()
	var err error
	for err == nil {
		err = v.answer(ctx)
	}
	v.Close()
	v.server.announce(0, slotCount-1) // It may have died between a commit and its notice.
}

// answer handles one result. A WriteWithImmediate names a slot that has changed. A Send asks
// for the next changes.
func (v *visit) answer(ctx context.Context) error {
	result, err := v.Wait(ctx)
	isNotice := result.RequestType == nd.RequestTypeReceiveImmediate
	if err != nil || !isNotice && result.RequestType != nd.RequestTypeReceive {
		return err
	}
	if err := v.QueuePair().Receive(nil, nil); err != nil {
		return err
	}
	if !isNotice {
		return v.tellChanges(ctx)
	}
	if result.Immediate >= slotCount {
		return cli.Errorf(nd.DataError, "there is no slot %d", result.Immediate)
	}
	v.server.announce(slot(result.Immediate), slot(result.Immediate))
	return v.QueuePair().Send(nil, nil, 0)
}

// tellChanges Writes the numbers of the changed slots, once there are any, with their count.
func (v *visit) tellChanges(ctx context.Context) error {
	for {
		notice, changed := v.untold()
		if len(notice) > 0 {
			return v.QueuePair().WriteWithImmediate(nil, []nd.SGE{v.region.SGE(notice)}, v.inbox.Address, v.inbox.Token, uint32(len(notice)/2), 0)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (v *visit) untold() (notice []byte, changed <-chan struct{}) {
	s := v.server
	s.mu.Lock()
	defer s.mu.Unlock()
	notice = v.notice[:0]
	for at, announced := range s.announced {
		if announced != v.told[at] {
			notice = binary.BigEndian.AppendUint16(notice, uint16(at))
		}
	}
	v.told = s.announced
	return notice, s.changed
}
