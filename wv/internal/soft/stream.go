package soft

import "github.com/netdirect-go/netdirect/wv"

// UseAsStream implements wv.StreamDevice.
func (d *Device) UseAsStream(pair wv.QueuePair, supply func(isPeerGone bool) bool) {
	q := Of(pair)
	q.mayHold, q.supply = false, supply
}

// ResumeStream implements wv.StreamDevice.
func (d *Device) ResumeStream(pair wv.QueuePair) {
	if q := Of(pair); q.polled.Load() {
		q.requestPass()
	} else {
		q.Serve(nil) // A goroutine for this might have to wait for a time slice.
	}
}

// IsStream reports whether a Send must be done as soon as the link has taken it.
func (q *QueuePair) IsStream() bool { return !q.mayHold }

// OutlastsPeer reports whether a Send IsWaiting that must still be delivered if the peer has gone.
func (v *Receiver) OutlastsPeer() bool { return v.isWaiting && v.pair.supply != nil }

// PeerIsGone is for a link with such a Send, which gets another pass when it can go on.
func (v *Receiver) PeerIsGone() {
	if !v.isPeerGone {
		v.isPeerGone = true
		v.pair.Again()
	}
}
