package connect

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/background"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
)

// A listener's members are the provider's listeners, one for each address. Those of
// a wildcard come and go with the adapter's addresses. The setup lock is held
// throughout this file, except in follow.

// retryInterval is how often a wildcard tries again to get a port or a resource,
// since no event tells when one is free.
const retryInterval = 2 * time.Second

// isAddressFault reports whether a member failed because of its address, for example a
// tentative one or one whose link is down. It is false for a port in use, and for a lack of
// resources.
func isAddressFault(err error) bool {
	switch nd.StatusOf(err) {
	case nd.SharingViolation, nd.AccessViolation, nd.InsufficientResources, nd.NoMemory, nd.DeviceRemoved:
		return false
	}
	return true
}

// canDoWithout reports whether a listener on local may start although member has failed with
// err. The member for 127.0.0.0/8 is optional, because any listener of the host on that port
// can block it.
func canDoWithout(local, member netip.Addr, err error) bool {
	return local.IsUnspecified() && (isAddressFault(err) || member.IsUnspecified() && nd.StatusOf(err) == nd.SharingViolation)
}

// bindMembers takes the port of local on the addresses. If isChosen is false another
// port would do, so this one has to be free on all.
func (l *Listener) bindMembers(local netip.AddrPort, addresses []netip.Addr, isChosen bool) error {
	for _, address := range addresses {
		err := l.bindMember(netip.AddrPortFrom(address, local.Port()))
		if err != nil && (!canDoWithout(local.Addr(), address, err) || !isChosen && nd.StatusOf(err) == nd.SharingViolation) {
			_ = l.closeMembers() // The failure to bind is the one to report.
			return err
		}
	}
	return nil
}

func (l *Listener) bindMember(local netip.AddrPort) error {
	member, err := l.adapter.Device.CreateListener(local)
	if err != nil {
		return fault.About(local.String()+" on provider "+l.adapter.Provider, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.members[local.Addr()] = member
	if l.paused {
		member.Pause(true)
	}
	return nil
}

// startMember has a member listen, or else drops it.
func (l *Listener) startMember(address netip.Addr) error {
	err := l.members[address].Listen(l.deliver)
	if err != nil {
		_ = l.closeMember(address) // The failure to listen is the one to report.
	}
	return err
}

func (l *Listener) closeMember(address netip.Addr) error {
	l.mu.Lock()
	member := l.members[address]
	delete(l.members, address)
	l.mu.Unlock()
	return member.Close()
}

func (l *Listener) closeMembers() error {
	var errs []error
	for address := range l.members {
		errs = append(errs, l.closeMember(address))
	}
	return errors.Join(errs...)
}

// startFollowing has a wildcard's members follow the adapter's addresses until the
// listener is closed or fails.
func (l *Listener) startFollowing() {
	changes := netif.Watch(l.alive, netif.Links)
	f := follower{listener: l}
	isSettled := f.update()
	background.GoIn(&l.following, func() { f.follow(l.alive, changes, isSettled) })
}

type follower struct {
	listener *Listener
	failing  map[netip.Addr]bool // the addresses whose failure is in the log
}

func (f *follower) follow(alive context.Context, changes <-chan struct{}, isSettled bool) {
	for {
		var retry <-chan time.Time
		if !isSettled {
			retry = time.After(retryInterval)
		}
		select {
		case _, isOpen := <-changes:
			if !isOpen {
				return
			}
		case <-retry:
		}
		f.listener.setup.Lock()
		isSettled = alive.Err() != nil || f.update()
		f.listener.setup.Unlock()
	}
}

// update matches the members to the addresses. It reports false if trying again may
// help even without a change.
func (f *follower) update() (isSettled bool) {
	l := f.listener
	addresses, err := membersOf(l.adapter, l.local.Addr())
	if err != nil {
		return false
	}
	gone, failing := maps.Clone(l.members), map[netip.Addr]bool{}
	isSettled = true
	for _, address := range addresses {
		delete(gone, address)
		if l.members[address] != nil {
			continue
		}
		local := netip.AddrPortFrom(address, l.local.Port())
		if err = l.bindMember(local); err == nil {
			err = l.startMember(address)
		}
		if err == nil {
			l.adapter.Log.Debug("wildcard serves another address", "local", local)
			continue
		}
		failing[address], isSettled = true, isSettled && isAddressFault(err)
		if !f.failing[address] {
			l.adapter.Log.Warn("wildcard leaves out an address for now", "local", local, "error", err)
		}
	}
	f.failing = failing
	for address := range gone {
		_ = l.closeMember(address) // Its address is gone, and its port with that.
	}
	return isSettled
}

// pauseIfFull makes the members stop taking clients while enough requests are queued. It does
// nothing if the program asked for a backlog that refuses excess clients. Only mu is held.
func (l *Listener) pauseIfFull() {
	const enough = 64 // Each holds a descriptor on a software provider.
	if isFull := l.isPatient && len(l.requests) >= enough; isFull != l.paused {
		l.paused = isFull
		for _, member := range l.members {
			member.Pause(isFull)
		}
	}
}
