package iwarp

import (
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/wv"
)

// A poster drives a burst by a clock of its own.
type poster struct {
	burst
	now time.Duration
}

func (p *poster) clock() time.Duration { return p.now }

// post reports whether a post after a pause is held, and transmits if it is not.
func (p *poster) post(pause time.Duration, length int) (held bool) {
	p.now += pause
	r := &wv.Request{Op: wv.OpSend, Length: length}
	if p.holds(p.counted+1, r, p.clock) {
		return true
	}
	p.transmit()
	return false
}

func (p *poster) transmit() {
	p.release(p.clock)
	p.last = p.now
}

// count returns how many quick posts in a row are held, or are not.
func (p *poster) count(held bool, pause time.Duration, length int) (n int) {
	for p.post(pause, length) == held {
		n++
	}
	return n
}

func TestPostsAreHeldOnlyWithinABurstAndItsBounds(t *testing.T) {
	p := &poster{now: time.Second}
	for range 10 {
		if p.post(burstGap+1, 8) {
			t.Fatal("a post was held after a pause")
		}
	}
	p.now += time.Second
	if n := p.count(false, 1, 8); n != promptPosts {
		t.Fatalf("%d posts left at once, want %d", n, promptPosts)
	}
	if n := p.count(true, time.Microsecond, 8); n >= int(maxHeldTime/time.Microsecond) || n < 10 {
		t.Fatalf("%d posts, a microsecond apart, were held together", n)
	}
	if n := p.count(true, 1, maxHeldBytes/4); n != 3 {
		t.Fatalf("%d posts of a quarter of the limit were held together", n)
	}
	if !p.post(1, 8) || p.post(burstGap+1, 8) {
		t.Fatal("a post after a pause did not take the held one along")
	}
}

func TestHoldingPausesForAProgramThatDoesNotComeBack(t *testing.T) {
	p := &poster{now: time.Second}
	p.count(false, 1, 8)
	last := -1
	for range 3 {
		p.now += 2 * lateTime
		p.transmit()
		n := p.count(false, 1, 8)
		if n <= last {
			t.Fatalf("%d posts left at once, after %d the time before", n, last)
		}
		last = n
	}
}
