package listen

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/base/netif"
)

// headStart is how long a dial to one address of a host goes on alone, as in
// package net.
const headStart = 300 * time.Millisecond

// SourceFor returns the local address from which remote is reached. Unlike adapter.ResolveAddress, it
// leaves it to Open to check that a provider serves it, which takes several system calls. For
// loopback the routing table's answer is known.
func SourceFor(remote netip.Addr) (netip.Addr, error) {
	switch {
	case remote.IsLoopback() && remote.Is4():
		return loopbackV4, nil
	case remote.IsLoopback():
		return netip.IPv6Loopback(), nil
	case remote.IsGlobalUnicast():
		if source, err := netif.Source(netif.Canonical(remote)); err == nil {
			return source, nil
		}
	}
	return adapter.ResolveAddress(remote) // which explains a failure
}

// DialFirst returns the first connection that it can make to one of remotes, or
// else the failure of the first of them. It does not wait for a slow address to fail,
// so calls of dial may overlap.
func DialFirst[C io.Closer](ctx context.Context, remotes []netip.AddrPort, dial func(context.Context, netip.AddrPort) (C, error)) (C, error) {
	if len(remotes) == 1 {
		return dial(ctx, remotes[0])
	}
	undecided, decide := context.WithCancel(ctx)
	defer decide()
	var (
		first    C
		err      error
		finished = make(chan struct{})
	)
	go func() {
		defer close(finished)
		if first, err = dial(undecided, remotes[0]); err == nil {
			decide()
		}
	}()
	var slow <-chan time.Time
	if !remotes[0].Addr().IsLoopback() { // which loses no packets, so a slow listener is a busy one
		slow = time.After(headStart)
	}
	select {
	case <-finished:
		if undecided.Err() != nil {
			return first, err
		}
	case <-slow:
	}
	other, otherErr := DialFirst(undecided, remotes[1:], dial)
	if otherErr == nil {
		decide()
	}
	<-finished
	switch {
	case err == nil && otherErr == nil:
		other.Close()
	case err != nil && (otherErr == nil || ctx.Err() != nil && errors.Is(otherErr, ctx.Err())):
		return other, otherErr
	}
	return first, err
}
