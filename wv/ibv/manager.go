//go:build linux

package ibv

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/wv/ibv/internal/verbs"
)

// A manager passes the connection manager's events to the IDs that they are for.
type manager struct {
	device    *device
	channel   *verbs.EventChannel
	events    *watcher
	listeners registry[*verbs.ID, *listener]
	endpoints registry[*verbs.ID, *endpoint]
}

func openManager(d *device) (*manager, error) {
	channel, err := verbs.CreateEventChannel()
	if err != nil {
		return nil, err
	}
	events, err := newWatcher(channel.FD)
	if err != nil {
		channel.Destroy()
		return nil, err
	}
	return &manager{device: d, channel: channel, events: events}, nil
}

func (m *manager) start() {
	m.events.start(func() {
		_ = m.events.wait(func(uintptr) bool { // until stopped
			for m.dispatch() {
			}
			return false
		})
	})
}

// dispatch reports false once there is no event. The recipient is looked up while
// the event still holds its ID, and called afterwards, so that it may destroy it.
func (m *manager) dispatch() bool {
	var handle func()
	err := m.channel.NextEvent(func(event verbs.CMEvent) { handle = m.handlerOf(event) })
	if handle != nil {
		handle()
	}
	return err == nil || errors.Is(err, unix.EINTR)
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
	m.events.stop()
	m.channel.Destroy()
}
