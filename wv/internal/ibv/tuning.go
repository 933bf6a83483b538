//go:build linux

package ibv

import (
	"cmp"
	"math/bits"
	"time"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// tuneID must be called before an ID listens or resolves its route. The connection request
// then carries the traffic class and the timeout to the peer, and iWARP drivers can read the
// class.
func (d *device) tuneID(id *verbs.ID, tuning wv.Tuning) error {
	if tuning.TrafficClass != 0 {
		if err := id.SetTrafficClass(uint8(tuning.TrafficClass)); err != nil {
			return d.cannot("set the traffic class", err)
		}
	}
	if tuning.ACKTimeout != 0 && !d.traits.iwarp {
		if err := id.SetACKTimeout(ackTimeoutCode(tuning.ACKTimeout)); err != nil {
			return d.cannot("set the ACK timeout, which needs Linux 5.1", err)
		}
	}
	return nil
}

// tuneQueuePair puts this side's choices in place of those of the connection
// manager, which on the accepting side are the peer's.
func tuneQueuePair(attr *verbs.QPAttr, tuning wv.Tuning) {
	attr.Route.TrafficClass = cmp.Or(uint8(tuning.TrafficClass), attr.Route.TrafficClass)
	attr.Retries = cmp.Or(uint8(tuning.RetryCount), attr.Retries)
	if tuning.ACKTimeout != 0 {
		attr.ACKTimeout = ackTimeoutCode(tuning.ACKTimeout)
	}
}

// ackTimeoutUnit is doubled by each step of the code. The code 0 means no timeout.
const ackTimeoutUnit = 4096 * time.Nanosecond

func ackTimeoutCode(timeout time.Duration) uint8 {
	return uint8(max(1, bits.Len64(uint64((timeout-1)/ackTimeoutUnit))))
}

// InfiniBand's codes for what a Send does when the receiver is not ready (RNR).
const (
	rnrRetriesBounded = 6
	rnrRetriesEndless = 7
	rnrTimerDefault   = 28 // 164 ms, so about a second in all
	rnrTimerEndless   = 12 // 0.64 ms
	rnrTimers         = 32
)

// rnrPolicy returns what the peer's Sends are to do when they find no Receive.
func (q *queuePair) rnrPolicy(tuning wv.Tuning) (retries, timer uint8) {
	switch {
	case q.device.options.Strict:
		return 0, rnrTimerEndless
	case q.shared != nil, q.device.traits.shortRNR: // with which six retries would be over at once
		return rnrRetriesEndless, rnrTimerEndless
	case tuning.ReceiveWait == 0:
		return rnrRetriesBounded, rnrTimerDefault
	}
	for step := 1; step <= rnrTimers; step++ {
		if timer = uint8(step % rnrTimers); rnrRetriesBounded*rnrDelay(timer) >= tuning.ReceiveWait {
			return rnrRetriesBounded, timer
		}
	}
	return rnrRetriesEndless, rnrTimerEndless
}

// rnrDelay decodes a timer. In units of 10 µs they run 1, 2, 3, 4, 6, 8, 12 and so
// on, with the code 0 as the last.
func rnrDelay(timer uint8) time.Duration {
	const unit = 10 * time.Microsecond
	switch {
	case timer == 0:
		return unit << (rnrTimers / 2)
	case timer == 1:
		return unit
	case timer%2 == 0:
		return unit << (timer / 2)
	}
	return 3 * unit << (timer/2 - 1)
}
