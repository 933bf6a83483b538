//go:build linux

package ibv

import (
	"context"
	"errors"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// A dial is a connection request on iWARP. It differs from InfiniBand's in that
// it may block, cannot be withdrawn, and takes the channel with it if it fails.
type dial struct {
	channel *channel // held until the kernel has let go of it
	sent    chan struct{}
}

func (c *connector) requestOverTCP(ctx context.Context, ch *channel, terms wv.Terms) (verbs.CMEvent, error) {
	q, e := ch.pair, c.endpoint
	if err := ch.aim(e.id, terms); err != nil {
		return verbs.CMEvent{}, err
	}
	q.lock.Lock()
	q.dialing = true
	q.lock.Unlock()

	ch.life.hold()
	d := &dial{ch, make(chan struct{})}
	c.device.work.Go(func() {
		defer close(d.sent)
		if errno := syscall.Errno(0); errors.As(connectUndisturbed(e.id, ch.offer(terms)), &errno) {
			e.enqueue(verbs.CMEvent{Type: verbs.CMConnectError, Status: -int32(errno)})
		}
	})
	event, err := e.next(ctx)
	if err != nil || event.Type != verbs.CMEstablished {
		q.renew(ch)
	}
	if err != nil {
		c.dial = d
		return event, err
	}
	<-d.sent
	ch.life.release()
	return event, nil
}

// connectUndisturbed keeps signals away from the call. One would abort siw's TCP
// handshake and restart it from the same port, which the peer may then refuse.
func connectUndisturbed(id *verbs.ID, offer verbs.Offer) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	all.Val[0] = ^all.Val[0]
	if unix.PthreadSigmask(unix.SIG_BLOCK, &all, &before) == nil {
		defer unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) //nolint:errcheck // it has just worked
	}
	return id.ConnectHere(offer)
}

// abandon closes the connector once its request has an answer or times out.
// Before that, destroying the ID or the channel would block in the kernel.
func (c *connector) abandon() {
	e, d := c.endpoint, c.dial
	c.dial = nil
	c.device.work.Go(func() {
		_, _ = e.next(context.Background()) // any outcome will do
		<-d.sent
		_ = e.Close() // there is nobody left to report to
		d.channel.life.release()
	})
}

// renew replaces a spent channel, which the caller holds, so that the queue
// pair is as it was before the request.
func (q *queuePair) renew(spent *channel) {
	// The old one must be rid of the Receives before the new one gets them.
	_ = spent.flush() // fails only if the device is gone
	q.receiveCQ.deliver()
	fresh, err := q.newChannel()

	unused := fresh
	q.lock.Lock()
	q.dialing, q.ending.flushedEarly = false, false
	if err != nil {
		q.end(certain, fault.About("a failed Connect spent the queue pair", err))
	} else if !q.ending.begun {
		unused = spent
		q.use(fresh)
		q.repostReceives()
	}
	q.lock.Unlock()
	if unused != nil {
		unused.life.release()
	}
}

// completeOverTCP has little to do, since the answer has established the connection.
func (c *connector) completeOverTCP(ctx context.Context) error {
	var pause backoff
	for delay := c.device.options.FirstFrameDelay; ; delay = pause.next() {
		if delay > 0 {
			select {
			case <-time.After(delay):
			case <-c.ended:
			case <-ctx.Done():
				return fault.Interrupted(ctx)
			}
		}
		if c.pair.speakFirst() {
			return nil
		}
		c.pair.sendCQ.deliver()
	}
}
