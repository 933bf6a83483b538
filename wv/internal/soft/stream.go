package soft

import "github.com/netdirect-go/netdirect/wv"

// UseAsStream implements wv.StreamDevice.
func (d *Device) UseAsStream(pair wv.QueuePair, supply func(isPeerGone bool) bool) {
	q := Of(pair)
	q.isStream, q.supply = true, supply
}

// ResumeStream implements wv.StreamDevice.
func (d *Device) ResumeStream(pair wv.QueuePair) {
	if q := Of(pair); q.polled.Load() {
		q.requestPass()
	} else {
		q.Serve(nil) // A new goroutine might wait a whole time slice.
	}
}

// IsStream reports whether a Send must be done as soon as the link has taken it.
func (q *QueuePair) IsStream() bool { return q.isStream }

// OutlastsPeer reports whether a Send IsWaiting that must still be delivered if the peer has gone.
func (v *Receiver) OutlastsPeer() bool { return v.isWaiting && v.pair.supply != nil }

// PeerIsGone tells the supplier that no more data will come, and asks for another pass.
func (v *Receiver) PeerIsGone() {
	if !v.isPeerGone {
		v.isPeerGone = true
		v.pair.Again()
	}
}
