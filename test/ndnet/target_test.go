package ndnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A target is one way to connect. A software provider receives on demand, unless it is
// strict. Then it uses credits, as a card does, and a Send without a Receive is fatal.
type target struct {
	fixture.Target
	dialing, listening []adapter.Option
}

var loopback = netip.MustParseAddr("127.0.0.1")

// These name a provider, or leave it to the address.
var (
	byDefault = target{}
	overIWARP = target{Target: fixture.Target{Provider: "iwarp"}}
	overIBV   = target{Target: fixture.Target{Provider: "ibv"}}
)

// reference is package net itself.
var reference = target{Target: fixture.Target{Name: "tcp", Provider: "tcp", Address: loopback}}

func (on target) isReference() bool { return on.Provider == reference.Provider }

// isTCP reports whether the connections are those of package net.
func (on target) isTCP() bool { return on.Transport == "" }

func (on target) hasSockets() bool {
	return on.Transport != fixture.SharedMem && on.Transport != fixture.RoCE
}

func (on target) usesCredits() bool {
	return on.Strict || on.IsDevice() || on.Transport == fixture.ProviderDLL
}

// targets returns those of package fixture, and some where only one end is strict.
func targets() (all []target) {
	for _, base := range fixture.Targets() {
		on := target{Target: base}
		if base.Strict || base.CRC {
			on.dialing = base.Options()
			on.listening = on.dialing
		}
		all = append(all, on)
		switch on.Name = base.Name + "-one-end"; {
		case !base.Strict:
		case base.Transport == fixture.SharedMem:
			all = append(all, target{Target: on.Target, dialing: on.dialing})
		default:
			all = append(all, target{Target: on.Target, listening: on.listening})
		}
	}
	return all
}

// isTransport picks one target of each provider and device.
func (on target) isTransport() bool {
	return on.Name == string(on.Transport) && on.Transport != fixture.ProviderDLL || on.IsDevice() && on.Address.Is4()
}

// isPath also picks their other way to move a stream.
func (on target) isPath() bool { return on.isTransport() || on.Name == on.Provider+"-strict" }

func targetsThat(applies func(target) bool) []target {
	return slices.DeleteFunc(targets(), func(on target) bool { return !applies(on) })
}

// eachOf runs test on the targets, one at a time, and checks that it leaks nothing.
func eachOf(t *testing.T, all []target, test func(*testing.T, target)) {
	for _, on := range all {
		t.Run(on.Name, func(t *testing.T) {
			if on.Address == netip.IPv6Loopback() && !hasIPv6() {
				testenv.Skip(t, "ipv6")
			}
			fixture.CheckLeaks(t)
			if on.Transport == fixture.ProviderDLL {
				t.Setenv("ND_STRICT", "true")
			}
			test(t, on)
		})
	}
}

func hasIPv6() bool {
	l, err := net.Listen("tcp6", "[::1]:0")
	return err == nil && l.Close() == nil
}

// each is for tests of the stream.
func each(t *testing.T, test func(*testing.T, target)) { eachOf(t, targets(), test) }

// eachPath is each for costly tests.
func eachPath(t *testing.T, test func(*testing.T, target)) {
	eachOf(t, targetsThat(target.isPath), test)
}

// eachTransport is for tests of listening and dialing.
func eachTransport(t *testing.T, test func(*testing.T, target)) {
	eachOf(t, targetsThat(target.isTransport), test)
}

// eachBesideTCP is for what a program may expect of TCP. It runs test on package net, on the
// plain TCP of two ends without a card, on every transport, and with shm's credits.
func eachBesideTCP(t *testing.T, test func(*testing.T, target)) {
	eachOf(t, besideTCP(), test)
	t.Run("plain", func(t *testing.T) { onPlainTCP(t, test) })
}

func besideTCP() []target {
	return append(targetsThat(func(on target) bool { return on.isTransport() || on.Name == "shm-strict" }), reference)
}

// eachSoftware runs test with the default provider, and with each of loopback's.
func eachSoftware(t *testing.T, test func(t *testing.T, provider string)) {
	providers := []string{""}
	for _, on := range targetsThat(func(on target) bool { return on.isTransport() && !on.IsDevice() }) {
		providers = append(providers, on.Provider)
	}
	for _, provider := range providers {
		t.Run("provider="+provider, func(t *testing.T) {
			fixture.CheckLeaks(t)
			test(t, provider)
		})
	}
}

func (on target) dialer() *ndnet.Dialer {
	return &ndnet.Dialer{Provider: on.Provider, Options: on.dialing}
}

func (on target) config() *ndnet.ListenConfig {
	return &ndnet.ListenConfig{Provider: on.Provider, Options: on.listening}
}

func (on target) dialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if on.isReference() {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return on.dialer().DialContext(ctx, network, address)
}

func (on target) tryListen(ctx context.Context, address string) (net.Listener, error) {
	if on.isReference() {
		return new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	return on.config().Listen(ctx, "tcp", address)
}
