//go:build linux

package ibv

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// A manager passes the connection manager's events to the IDs that they are for.
type manager struct {
	device    *device
	channel   *verbs.EventChannel
	listeners registry[*verbs.ID, *listener]
	endpoints registry[*verbs.ID, *endpoint]

	dispatching sync.Mutex // keeps events in order, whoever takes them

	mu                  sync.Mutex
	events              *watcher
	relieved            sync.WaitGroup // the watchers before it
	isStarted, isClosed bool
}

func openManager(d *device) (_ *manager, err error) {
	m := &manager{device: d}
	if m.channel, err = verbs.CreateEventChannel(m.watch); err != nil {
		return nil, err
	}
	return m, nil
}

// watch takes the channel's events from fd, in place of any earlier descriptor.
func (m *manager) watch(fd int32) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isClosed {
		return os.ErrClosed
	}
	events, err := newWatcher(fd)
	if err != nil {
		return err
	}
	m.relieved.Go(m.events.stop)
	if m.events = events; m.isStarted {
		events.start(m.dispatchAll)
	}
	return nil
}

func (m *manager) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isStarted = true
	m.events.start(m.dispatchAll)
}

func (m *manager) dispatchAll() {
	for m.dispatch() {
	}
}

// takeEvents returns once the events that have happened are handled, or so many that
// requests must be pouring in. The caller holds no lock, and keeps a child of the device open.
func (m *manager) takeEvents() {
	for range kernelBacklog {
		if !m.dispatch() {
			return
		}
	}
}

// dispatch reports false once there is no event. The recipient is looked up while
// the event still holds its ID, and called afterwards, so that it may destroy it.
func (m *manager) dispatch() bool {
	m.dispatching.Lock()
	defer m.dispatching.Unlock()
	var handle func()
	err := m.channel.NextEvent(func(event verbs.CMEvent) { handle = m.handlerOf(event) })
	if handle != nil {
		handle()
	}
	more := err == nil || errors.Is(err, unix.EINTR)
	if !more && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, os.ErrClosed) {
		m.device.options.Log().Warn("connection events cannot be read", "error", err)
	}
	return more
}

func (m *manager) handlerOf(event verbs.CMEvent) func() {
	switch event.Type {
	case verbs.CMDeviceRemoval:
		return m.device.remove
	case verbs.CMConnectRequest:
		l, request := m.listeners.find(event.Listener), m.device.newAcceptor(event)
		return func() { l.offer(request) }
	}
	if e := m.endpoints.find(event.ID); e != nil {
		return func() { e.notice(event) }
	}
	return nil
}

func (m *manager) close() {
	m.mu.Lock()
	m.isClosed = true
	m.mu.Unlock()
	m.events.stop()
	m.relieved.Wait()
	m.channel.Destroy()
}
