//go:build linux

package ibv

import (
	"math"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/wv"
)

func TestAnACKTimeoutIsRoundedUpToItsCode(t *testing.T) {
	for timeout, want := range map[time.Duration]uint8{
		1: 1, 8192: 1, 8193: 2, 67 * time.Millisecond: 14, 68 * time.Millisecond: 15, time.Second: 18, 4096 << 31: 31,
	} {
		if got := ackTimeoutCode(timeout); got != want {
			t.Errorf("%v has the code %d, want %d", timeout, got, want)
		}
	}
}

// The codes are those of ibv_modify_qp(3).
func TestAReceiveWaitIsSpreadOverTheRetries(t *testing.T) {
	q := &queuePair{device: new(device)}
	for wait, want := range map[time.Duration][2]uint8{
		0: {6, 28}, 1: {6, 1}, 61 * time.Microsecond: {6, 2}, 180 * time.Microsecond: {6, 3}, 10 * time.Millisecond: {6, 15},
		time.Second: {6, 29}, 2949 * time.Millisecond: {6, 31}, 3932 * time.Millisecond: {6, 0}, 4 * time.Second: {7, 12}, math.MaxInt64: {7, 12},
	} {
		if retries, timer := q.rnrPolicy(wv.Tuning{ReceiveWait: wait}); [2]uint8{retries, timer} != want {
			t.Errorf("%v gives %d retries with the timer %d, want %v", wait, retries, timer, want)
		}
	}
}
