// Package testenv tells tests what the machine offers. It reads four variables:
//
//	ND_TEST_DEVICES  local addresses that RDMA devices own, separated by commas
//	ND_TEST_PEER     the other end of the link between the test guest and its host
//	ND_TEST_REQUIRE  capabilities whose absence fails a test instead of skipping it
//	ND_TEST_BIN      a folder of programs that are built already
//
// test/guest/run sets them all. On a machine with an RDMA card, set the first
// and run go test:
//
//	ND_TEST_DEVICES=192.0.2.7 go test ./...
//
// The package imports nothing of the SDK, so that every package's tests may use it.
package testenv

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
)

// Devices returns the local addresses that RDMA devices own, which may be none.
// It panics if ND_TEST_DEVICES is malformed, lest a typo skip the tests.
func Devices() []netip.Addr {
	var devices []netip.Addr
	for _, field := range list("ND_TEST_DEVICES") {
		address, err := netip.ParseAddr(field)
		if err != nil {
			panic(fmt.Sprintf("ND_TEST_DEVICES: %v", err))
		}
		devices = append(devices, address)
	}
	return devices
}

// NeedDevices is Devices for a test that cannot run without one.
func NeedDevices(t testing.TB) []netip.Addr {
	t.Helper()
	devices := Devices()
	if len(devices) == 0 {
		Skip(t, Device)
	}
	return devices
}

// NeedPeer returns the address at the other end of the guest's link: the host's
// in the guest, and the guest's in the host-side part of a suite.
func NeedPeer(t testing.TB) netip.Addr {
	t.Helper()
	value := os.Getenv("ND_TEST_PEER")
	if value == "" {
		Skip(t, Peer)
	}
	address, err := netip.ParseAddr(value)
	if err != nil {
		t.Fatalf("ND_TEST_PEER: %v", err)
	}
	return address
}

func list(variable string) []string {
	return strings.FieldsFunc(os.Getenv(variable), func(r rune) bool { return r == ',' || r == ' ' })
}
