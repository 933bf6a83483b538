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
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// A dial is a connection request on iWARP. Unlike a request on InfiniBand, it may block and
// cannot be withdrawn. If it fails, the device's queue pair is unusable.
type dial struct {
	qp   *deviceQP // held until the kernel has let go of it
	sent chan struct{}
}

func (c *connector) requestOverTCP(ctx context.Context, qp *deviceQP, terms wv.Terms) (verbs.CMEvent, error) {
	q, e := qp.pair, c.endpoint
	if err := qp.aim(e.id, terms); err != nil {
		return verbs.CMEvent{}, err
	}
	q.Lock.Lock()
	q.SetConnecting(true)
	q.Lock.Unlock()

	qp.life.hold()
	d := &dial{qp, make(chan struct{})}
	c.device.work.Go(func() {
		defer close(d.sent)
		if errno := syscall.Errno(0); errors.As(connectUndisturbed(e.id, qp.offer(terms)), &errno) {
			e.enqueue(verbs.CMEvent{Type: verbs.CMConnectError, Status: -int32(errno)})
		}
	})
	event, err := e.next(ctx)
	if err != nil || event.Type != verbs.CMEstablished {
		q.renew(qp)
	}
	if err != nil {
		c.dial = d
		return event, err
	}
	<-d.sent
	qp.life.release()
	return event, nil
}

// connectUndisturbed blocks signals during the call. A signal would abort siw's TCP handshake
// and restart it from the same port, which the peer may then refuse.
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
// Before that, destroying the ID or the queue pair would block in the kernel.
func (c *connector) abandon() {
	e, d := c.endpoint, c.dial
	c.dial = nil
	c.device.work.Go(func() {
		_, _ = e.next(context.Background()) // any outcome will do
		<-d.sent
		_ = e.Close() // there is nobody left to report to
		d.qp.life.release()
	})
}

// renew replaces a spent deviceQP, which the caller holds, so that the queue
// pair is as it was before the request.
func (q *queuePair) renew(spent *deviceQP) {
	// The old one must be rid of the Receives before the new one gets them.
	_ = spent.flush() // fails only if the device is gone
	q.receiveCQ.Deliver()
	fresh, err := q.newDeviceQP()

	unused := fresh
	q.Lock.Lock()
	if err != nil {
		q.End(hardware.Certain, fault.About("a failed Connect spent the queue pair", err))
	} else if !q.HasEnded() {
		unused = spent
		q.use(fresh)
	}
	q.Lock.Unlock()
	if unused != nil {
		unused.life.release()
	}
}

// signalReady sends iWARP's first frame, before which the accepting side may not send. It
// sends another after each of the pauses, until a message has arrived.
func (q *queuePair) signalReady(pauses []time.Duration) {
	q.Lock.Lock()
	defer q.Lock.Unlock()
	if q.HasEnded() || q.Receives.Done > 0 {
		return
	}
	q.SendMarker()
	if len(pauses) > 0 {
		time.AfterFunc(pauses[0], func() {
			q.receiveCQ.Deliver() // The program may not be polling.
			q.signalReady(pauses[1:])
		})
	}
}
