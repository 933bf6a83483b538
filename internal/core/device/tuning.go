package device

import (
	"cmp"
	"math"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// The limits are InfiniBand's, on every provider.
const (
	maxRetryCount = 7
	maxACKTimeout = 4096 * time.Nanosecond << 31
)

// CheckTuning returns why a tuning is out of range, or nil.
func CheckTuning(t wv.Tuning) error {
	switch {
	case t.ACKTimeout < 0 || t.ACKTimeout > maxACKTimeout:
		return fault.New(nd.InvalidParameter, "the ACK timeout is %v, and must be from 0 to %v", t.ACKTimeout, maxACKTimeout.Truncate(time.Second))
	case t.ReceiveWait < 0:
		return fault.New(nd.InvalidParameter, "the wait for a Receive is %v, below the minimum of 0", t.ReceiveWait)
	}
	return cmp.Or(
		fault.Range(nd.InvalidParameter, "the traffic class", t.TrafficClass, 0, math.MaxUint8),
		fault.Range(nd.InvalidParameter, "the retry count", t.RetryCount, 0, maxRetryCount),
	)
}

// Tune returns a connection's tuning, with the adapter's in place of each zero.
func (a *Adapter) Tune(t wv.Tuning) (wv.Tuning, error) {
	return wv.Tuning{
		TrafficClass: cmp.Or(t.TrafficClass, a.Options.Tuning.TrafficClass),
		ACKTimeout:   cmp.Or(t.ACKTimeout, a.Options.Tuning.ACKTimeout),
		RetryCount:   cmp.Or(t.RetryCount, a.Options.Tuning.RetryCount),
		ReceiveWait:  cmp.Or(t.ReceiveWait, a.Options.Tuning.ReceiveWait),
	}, CheckTuning(t)
}
