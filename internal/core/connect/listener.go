package connect

import (
	"context"
	"net/netip"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const maxBacklog = 16384

// A Listener is the inside of a listener.
type Listener struct {
	// setup is held through Bind, Listen and every change of the members, before mu.
	// The provider may deliver requests meanwhile.
	setup     sync.Mutex
	following sync.WaitGroup  // a wildcard's goroutine
	alive     context.Context // ends when the listener is closed or fails
	end       context.CancelFunc

	// mu guards the fields from local to waiters.
	mu        sync.Mutex
	local     netip.AddrPort              // written under setup too
	members   map[netip.Addr]wv.Listener  // likewise
	backlog   int                         // 0 until Listen
	isPatient bool                        // clients wait for room rather than being refused
	paused    bool                        // the members leave clients waiting
	refusal   error                       // why calls fail, once the listener is closed or has failed
	requests  []wv.Acceptor               // those that wait for a connector, oldest first
	waiters   overlapped.List[*Connector] // the pending GetConnectionRequests

	adapter *device.Adapter
	closer  device.Closer
}

// NewListener makes a listener of adapter.
func NewListener(adapter *device.Adapter) (*Listener, error) {
	return device.Create(adapter, device.Listener, func() (*Listener, error) {
		l := &Listener{adapter: adapter, members: map[netip.Addr]wv.Listener{}}
		l.alive, l.end = context.WithCancel(context.Background())
		return l, nil
	})
}

// Adapter returns the adapter that made l.
func (l *Listener) Adapter() *device.Adapter { return l.adapter }

func (l *Listener) status() (local netip.AddrPort, listening bool, refusal error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.local, l.backlog > 0, l.refusal
}

// Bind takes a port.
func (l *Listener) Bind(local netip.AddrPort) error {
	defer l.adapter.LogQueue.Flush()
	l.setup.Lock()
	defer l.setup.Unlock()
	if bound, _, err := l.status(); err != nil {
		return err
	} else if bound.IsValid() {
		return fault.New(nd.AddressAlreadyAssociated, "the listener is bound to %v already", bound)
	}
	local = netip.AddrPortFrom(netif.Canonical(local.Addr()), local.Port())
	bound, err := l.takePort(local)
	if err != nil {
		l.logFailure(local, err)
		return err
	}
	l.adapter.Ports.Add(bound.Port())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local = bound
	return nil
}

// takePort returns local with the port that it took.
func (l *Listener) takePort(local netip.AddrPort) (netip.AddrPort, error) {
	if err := checkOwn(l.adapter, local.Addr()); err != nil {
		return local, err
	}
	addresses, err := membersOf(l.adapter, local.Addr())
	if err != nil {
		return local, err
	}
	if len(addresses) == 0 && hasNoAddress(l.adapter) {
		return local, fault.New(nd.InvalidAddress, "the adapter lists no address, so a wildcard would serve nobody; give its interface one")
	}
	if local.Port() != 0 {
		return local, l.bindMembers(local, addresses, true)
	}
	return onFreePort(local.Addr(), func(candidate netip.AddrPort) error { return l.bindMembers(candidate, addresses, false) })
}

// Address returns the address that the listener is bound to.
func (l *Listener) Address() (netip.AddrPort, error) {
	local, _, err := l.status()
	if err == nil && !local.IsValid() {
		err = fault.New(nd.InvalidDeviceState, "the listener is not bound; call Bind first")
	}
	return local, err
}

// Listen starts to take requests.
func (l *Listener) Listen(backlog int) error {
	defer l.adapter.LogQueue.Flush()
	l.setup.Lock()
	defer l.setup.Unlock()
	if _, err := l.Address(); err != nil {
		return err
	}
	if _, listening, _ := l.status(); listening {
		return fault.New(nd.InvalidDeviceState, "the listener is listening already")
	}
	if backlog < 0 {
		return fault.Range(nd.InvalidParameter, "the backlog", backlog, 0, maxBacklog)
	}
	isPatient := backlog == 0 || backlog >= maxBacklog
	if isPatient {
		backlog = maxBacklog
	}
	l.mu.Lock()
	l.backlog, l.isPatient = backlog, isPatient
	l.mu.Unlock()
	for address := range l.members {
		if err := l.startMember(address); err != nil && !canDoWithout(l.local.Addr(), address, err) {
			l.logFailure(l.local, err)
			l.stop(err, err)
			return err
		}
	}
	if l.local.Addr().IsUnspecified() {
		l.startFollowing()
	}
	l.adapter.Log.Info("listening", "local", l.local, "backlog", backlog)
	return nil
}

// Cancel completes every pending call as canceled.
func (l *Listener) Cancel() { l.finishAll(overlapped.ErrCanceled) }

// Failed implements device.Child. It releases the members and their requests without waiting
// for Close, because the kernel cannot remove a device while they exist.
func (l *Listener) Failed(cause error) {
	l.stop(cause, cause)
	go l.release() //nolint:errcheck // The device is gone.
}

// stop completes the pending calls with cause, and has later ones fail with refusal.
func (l *Listener) stop(cause, refusal error) {
	l.mu.Lock()
	if nd.StatusOf(l.refusal) != nd.InvalidHandle { // A closed listener stays closed.
		l.refusal = refusal
	}
	l.mu.Unlock()
	l.end()
	l.finishAll(cause)
}

// Close frees the port, and refuses the requests that wait.
func (l *Listener) Close() error {
	return l.closer.Do(l.adapter, l, func() error {
		l.stop(fault.Closing("listener"), fault.Closed("listener"))
		err := l.release()
		l.following.Wait()
		if local, _, _ := l.status(); local.IsValid() {
			l.adapter.Ports.Remove(local.Port())
		}
		return err
	})
}

// release gives the provider back all that a stopped listener holds.
func (l *Listener) release() error {
	l.setup.Lock()
	defer l.setup.Unlock()
	err := l.closeMembers()
	l.mu.Lock()
	requests := l.requests
	l.requests = nil
	l.mu.Unlock()
	for _, request := range requests {
		refuse(request)
	}
	return err
}
