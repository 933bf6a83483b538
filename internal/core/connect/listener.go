package connect

import (
	"errors"
	"net/netip"
	"sync"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/ports"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const maxBacklog = 16384

// A Listener is the inside of a listener.
type Listener struct {
	// setup guards listeners. It is held through Bind, Listen and Close, before mu.
	// The provider may deliver requests meanwhile.
	setup     sync.Mutex
	listeners []wv.Listener // the provider's, one for each address

	// mu guards the fields from local to waiters.
	mu       sync.Mutex
	local    netip.AddrPort
	backlog  int                         // 0 until Listen
	refusal  error                       // why calls fail, once the listener is closed or has failed
	requests []wv.Acceptor               // those that wait for a connector, oldest first
	waiters  overlapped.List[*Connector] // the pending GetConnectionRequests

	adapter *device.Adapter
	closer  device.Closer
}

// NewListener makes a listener of adapter.
func NewListener(adapter *device.Adapter) (*Listener, error) {
	return device.Create(adapter, device.Listener, func() (*Listener, error) { return &Listener{adapter: adapter}, nil })
}

func (l *Listener) status() (local netip.AddrPort, listening bool, refusal error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.local, l.backlog > 0, l.refusal
}

// Bind takes a port.
func (l *Listener) Bind(local netip.AddrPort) error {
	l.setup.Lock()
	defer l.setup.Unlock()
	if bound, _, err := l.status(); err != nil {
		return err
	} else if bound.IsValid() {
		return fault.New(nd.AddressAlreadyAssociated, "the listener is bound to %v already", bound)
	}
	addresses, err := ownAddresses(l.adapter, local.Addr())
	if err != nil {
		return err
	}
	port := local.Port()
	if port == 0 {
		port, err = l.takeAnyPort(addresses)
	} else {
		err = l.takePort(addresses, port)
	}
	if err != nil {
		return err
	}
	l.adapter.Ports.Add(port)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local = netip.AddrPortFrom(local.Addr().Unmap(), port)
	return nil
}

func (l *Listener) takeAnyPort(addresses []netip.Addr) (uint16, error) {
	for port := range ports.Candidates(ports.DynamicCount, 0) {
		err := l.takePort(addresses, port)
		if nd.StatusOf(err) != nd.SharingViolation {
			return port, err
		}
	}
	return 0, fault.New(nd.TooManyAddresses, "all ports from %d up are in use on %v", ports.FirstDynamic, addresses)
}

func (l *Listener) takePort(addresses []netip.Addr, port uint16) error {
	for _, address := range addresses {
		local := netip.AddrPortFrom(address, port)
		listener, err := l.adapter.Device.CreateListener(local)
		if err != nil {
			_ = l.closeListeners() // The failure to bind is the one to report.
			return fault.About(local.String()+" on provider "+l.adapter.Provider, err)
		}
		l.listeners = append(l.listeners, listener)
	}
	return nil
}

func (l *Listener) closeListeners() error {
	var errs []error
	for _, listener := range l.listeners {
		errs = append(errs, listener.Close())
	}
	l.listeners = nil
	return errors.Join(errs...)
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
	if backlog == 0 || backlog > maxBacklog {
		backlog = maxBacklog
	}
	l.mu.Lock()
	l.backlog = backlog
	l.mu.Unlock()
	for _, listener := range l.listeners {
		if err := listener.Listen(l.deliver); err != nil {
			l.Failed(err)
			return err
		}
	}
	l.adapter.Log.Info("listening", "local", l.local, "backlog", backlog)
	return nil
}

// Cancel completes every pending call as canceled.
func (l *Listener) Cancel() { l.finishAll(overlapped.ErrCanceled) }

// Failed implements device.Child.
func (l *Listener) Failed(cause error) { l.stop(cause, cause) }

// stop completes the pending calls with cause, and has later ones fail with refusal.
func (l *Listener) stop(cause, refusal error) {
	l.mu.Lock()
	if nd.StatusOf(l.refusal) != nd.InvalidHandle { // A closed listener stays closed.
		l.refusal = refusal
	}
	l.mu.Unlock()
	l.finishAll(cause)
}

// Close frees the port, and refuses the requests that wait.
func (l *Listener) Close() error {
	return l.closer.Do(l.adapter, l, func() error {
		l.setup.Lock()
		defer l.setup.Unlock()
		l.stop(fault.Closing("listener"), fault.Closed("listener"))
		err := l.closeListeners()
		l.mu.Lock()
		local, requests := l.local, l.requests
		l.requests = nil
		l.mu.Unlock()
		if local.IsValid() {
			l.adapter.Ports.Remove(local.Port())
		}
		for _, request := range requests {
			refuse(request)
		}
		return err
	})
}
