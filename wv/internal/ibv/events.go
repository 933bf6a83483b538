//go:build linux

package ibv

import "github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"

// A subscriber hears of the asynchronous events of one library object. It does
// not block, and may hear of one after it was closed.
type subscriber interface {
	notice(event verbs.EventType)
}

// takeEvents returns once every event that has happened has been noticed.
func (d *device) takeEvents() {
	d.takingEvent.Lock()
	defer d.takingEvent.Unlock()
	for {
		event, err := d.context.NextEvent()
		if err != nil {
			return
		}
		s := d.subscribers.find(event.Object) // before Ack frees the handle for reuse
		event.Ack()
		if event.Type == verbs.EventDeviceFatal {
			d.remove()
		} else if s != nil {
			s.notice(event.Type)
		}
	}
}
