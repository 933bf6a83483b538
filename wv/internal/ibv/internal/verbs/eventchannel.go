//go:build linux

package verbs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// An EventChannel is an open connection manager.
//
// The kernel takes its commands only from threads that share the very credentials
// with which its node was opened. After setuid and its like no two threads do, even
// if that came before the opening. So once a command is refused, the channel takes a
// thread of its own, opens the node again there, and moves its IDs over.
type EventChannel struct {
	watch func(fd int32) error

	using   sync.RWMutex // shared by calls, and held alone by a move
	current *cmChannel

	thread      chan func() // takes calls once hasThread is set
	hasThread   atomic.Bool
	startThread sync.Once
	lostDevice  atomic.Bool // a move found an ID gone, and with it the event that said why

	mu      sync.Mutex
	ids     map[*cmID]*ID
	retired []*cmChannel // those on which an ID was left behind
}

// CreateEventChannel opens the connection manager. Watch is called with the
// descriptor that signals events: now, when another takes its place, and when it has
// events that it will not signal. It must not wait for a call on the channel.
func CreateEventChannel(watch func(fd int32) error) (*EventChannel, error) {
	ch := &EventChannel{watch: watch, thread: make(chan func()), ids: map[*cmID]*ID{}}
	var err error
	if ch.current, err = ch.openWatched(); err != nil {
		return nil, err
	}
	return ch, nil
}

func (ch *EventChannel) openWatched() (*cmChannel, error) {
	opened, err := create[cmChannel](rdma.createChannel)
	if err != nil {
		return nil, err
	}
	if err := ch.watch(opened.fd); err != nil {
		opened.destroy()
		return nil, err
	}
	return opened, nil
}

// Destroy closes the channel, which has no IDs left and no call under way.
func (ch *EventChannel) Destroy() {
	close(ch.thread)
	for _, c := range append(ch.retired, ch.current) {
		c.destroy()
	}
}

func (c *cmChannel) destroy() { _, _ = rdma.destroyChannel.call(c) }

// refusesThread tells that reason for err from others, such as a privileged port.
// The kernel looks at the credentials before it looks at a command.
func (c *cmChannel) refusesThread(err error) bool {
	if !errors.Is(err, unix.EACCES) {
		return false
	}
	_, err = unix.Write(int(c.fd), nil)
	return errors.Is(err, unix.EACCES)
}

func (ch *EventChannel) add(created *cmID) *ID {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.ids[created] = &ID{cmID: created, owner: ch, channel: ch.current}
	return ch.ids[created]
}

func (ch *EventChannel) find(id *cmID) *ID {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.ids[id]
}

func (ch *EventChannel) remove(id *ID) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.ids[id.cmID] == id { // or else its memory has been reused
		delete(ch.ids, id.cmID)
	}
}

// do runs call on a thread that the kernel takes commands from. A call that is
// refused has had no effect, and runs again.
func (ch *EventChannel) do(call func() error) (err error) {
	if !ch.hasThread.Load() {
		if isRefused, err := ch.attempt(call); !isRefused {
			return err
		}
		ch.startThread.Do(func() { go ch.serve() })
		ch.hasThread.Store(true)
	}
	done := make(chan struct{})
	ch.thread <- func() {
		defer close(done)
		const mostMoves = 8 // A process changes its groups and its user in several steps.
		for moves := 0; ; moves++ {
			var isRefused bool
			if isRefused, err = ch.attempt(call); !isRefused || moves == mostMoves {
				return
			}
			if err = ch.move(); err != nil {
				return
			}
		}
	}
	<-done
	return err
}

func (ch *EventChannel) serve() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for job := range ch.thread {
		job()
	}
}

func (ch *EventChannel) attempt(call func() error) (isRefused bool, _ error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ch.using.RLock()
	defer ch.using.RUnlock()
	err := call()
	return ch.current.refusesThread(err), err
}

func errReopening(err error) error {
	return fmt.Errorf("the process has changed its credentials, and cannot open /dev/infiniband/rdma_cm again: %w", err)
}

// move opens the node with this thread's credentials, and takes the IDs there.
func (ch *EventChannel) move() error {
	ch.using.Lock()
	defer ch.using.Unlock()
	fresh, err := ch.openWatched()
	if err != nil {
		return errReopening(err)
	}
	old := ch.current
	ch.current = fresh

	ch.mu.Lock()
	defer ch.mu.Unlock()
	isOldInUse := false
	for _, id := range ch.ids {
		if !id.isDialing { // which would keep the move waiting
			if err := rdma.migrateID.try(id.cmID, fresh); err == nil {
				id.channel = fresh
			} else if !errors.Is(err, unix.EACCES) { // after which another move follows
				ch.lostDevice.Store(true)
			}
		}
		isOldInUse = isOldInUse || id.channel == old
	}
	if isOldInUse {
		ch.retired = append(ch.retired, old)
		return nil
	}
	fresh.takeUnreadRequests(old)
	old.destroy()
	return nil
}

// takeUnreadRequests moves the IDs of connection requests that have not been read yet. When a
// listener moves, the kernel moves the events of these requests but not their IDs. Only the
// unread events have the IDs' handles, so this function tries handles in order. That works
// because the kernel assigns the lowest free handle, and refuses to move one that does not
// belong to old.
func (c *cmChannel) takeUnreadRequests(old *cmChannel) {
	if n, _ := unix.Poll([]unix.PollFd{{Fd: c.fd, Events: unix.POLLIN}}, 0); n == 0 {
		return
	}
	const migrate, handles = 18, 1 << 16 // RDMA_USER_CM_CMD_MIGRATE_ID
	var pins runtime.Pinner
	defer pins.Unpin()
	answer := new(uint32)
	pins.Pin(answer)
	// This is struct rdma_ucm_cmd_hdr, and then struct rdma_ucm_migrate_id.
	command, _ := binary.Append(nil, binary.NativeEndian, struct {
		Command    uint32
		In, Out    uint16
		Answer     uint64
		Handle, FD uint32
	}{migrate, 16, 4, uint64(addressOf(answer)), 0, uint32(old.fd)})
	for handle := range uint32(handles) {
		binary.NativeEndian.PutUint32(command[16:], handle)
		_, _ = unix.Write(int(c.fd), command)
	}
}

// ConnectHere is Connect for iWARP, where it may block until TCP has connected. So
// it stays on this thread, if need be with a channel of its own for the while.
func (id *ID) ConnectHere(offer Offer) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ch := id.owner
	ch.mu.Lock()
	id.isDialing = true
	at := id.channel
	ch.mu.Unlock()

	var own *cmChannel
	err := id.send(rdma.connect, offer)
	if at.refusesThread(err) {
		if own, err = create[cmChannel](rdma.createChannel); err != nil {
			err = errReopening(err)
		} else if err = rdma.migrateID.try(id.cmID, own); err == nil {
			at, err = own, id.send(rdma.connect, offer)
		}
	}
	failure := ch.do(func() error { return id.rejoin(at) })
	if own != nil && failure == nil {
		own.destroy()
	} else if own != nil {
		ch.mu.Lock()
		ch.retired = append(ch.retired, own) // since the ID still points to it
		ch.mu.Unlock()
	}
	return cmp.Or(err, failure)
}

// rejoin brings an ID that has dialed from a channel to its owner's current one.
func (id *ID) rejoin(from *cmChannel) error {
	ch := id.owner
	if from != ch.current {
		if err := rdma.migrateID.try(id.cmID, ch.current); err != nil {
			return err
		}
	}
	ch.mu.Lock()
	id.channel, id.isDialing = ch.current, false
	ch.mu.Unlock()
	if from == ch.current {
		return nil
	}
	return ch.watch(ch.current.fd) // The kernel does not signal the events that come along.
}
