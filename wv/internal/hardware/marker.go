package hardware

import "cmp"

// A marker is a Write of no bytes that the program never sees. Its completion shows that the
// unsignalled requests before it have succeeded.
const (
	// MarkerSlots is how much deeper a device's initiator queue must be than the program asked.
	MarkerSlots = 1
	// EmptyWriteKey is for a Write of no bytes. No device looks it up, but some refuse 0.
	EmptyWriteKey = 1
)

// SendMarker posts a marker, now or once there is room for its completion.
func (q *QueuePair) SendMarker() {
	q.markerWanted = true
	q.Resume()
}

// CoverSilent sends a marker if no other completion will tell of the latest requests.
func (q *QueuePair) CoverSilent() {
	if q.covered != q.Sends.Started && !q.faulted {
		q.SendMarker()
	}
}

// CollectSilent implements wv.QueuePair.
func (q *QueuePair) CollectSilent() {
	q.sendCQ.Deliver()
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if !q.HasEnded() && q.covered <= q.Sends.Done {
		q.CoverSilent()
	}
}

func (q *QueuePair) postWantedMarker() {
	if !q.markerWanted || q.markerDue || !q.sendCQ.room.take(q, true) {
		return
	}
	q.markerWanted = false
	if q.markerDue = q.driver.PostMarker(newID(markerQueue, q.Sends.Started)); q.markerDue {
		q.covered = q.Sends.Started
	} else {
		q.faulted = true
		q.sendCQ.room.give()
	}
}

func (q *QueuePair) completeMarker(c *Completion) {
	q.markerDue = false
	q.sendCQ.room.give()
	if number := c.ID.numberFrom(q.Sends.Done); number <= q.Sends.Started {
		q.confirm(number)
	}
	if c.Status != 0 {
		q.faulted, q.FirstFailure = true, cmp.Or(q.FirstFailure, c.Status)
		q.Flushed()
	}
}
