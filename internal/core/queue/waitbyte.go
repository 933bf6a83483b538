package queue

import (
	"context"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/spin"
)

const (
	pollsPerCheck = 128
	// Nothing announces a Write, so a long wait naps between looks.
	byteSpinTime = 20 * time.Millisecond
	byteNapTime  = time.Millisecond
)

// WaitByte returns once *at is want, the connection has ended, or ctx has.
func (p *Pair) WaitByte(ctx context.Context, at *byte, want byte) error {
	cq := p.receives.cq
	var napAfter time.Duration
	for polls := 1; ; polls++ {
		if cq.hasChains.Load() {
			cq.releaseChains()
		}
		if cpu.LoadByte(at) == want {
			p.seeWrites()
			return nil
		}
		if _, moved := cq.GetResults(nil); moved {
			napAfter = 0
		}
		if polls%pollsPerCheck != 0 {
			continue
		}
		if other := p.sends.cq; other != cq {
			other.GetResults(nil) // a failed Write shows there
		}
		if err := p.interruption(ctx); err != nil && cpu.LoadByte(at) != want {
			return err
		}
		if now := spin.Now(); napAfter == 0 {
			napAfter = now + byteSpinTime
		} else if now > napAfter {
			time.Sleep(byteNapTime)
			polls = pollsPerCheck - 1
		}
	}
}

// seeWrites orders the caller after the placement of the byte it saw, which a
// software provider does under the lock.
func (p *Pair) seeWrites() {
	cpu.Fence()
	if cpu.Race {
		_ = p.Err()
		cpu.Sync()
	}
}

func (p *Pair) interruption(ctx context.Context) error {
	select {
	case <-p.ended:
		return p.Err()
	case <-ctx.Done():
		return fault.Interrupted(ctx)
	default:
		return nil
	}
}
