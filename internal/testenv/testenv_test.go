package testenv

import (
	"net"
	"net/netip"
	"slices"
	"testing"
)

func TestRequired(t *testing.T) {
	for demands, want := range map[string]bool{
		"":               false,
		"device":         true,
		"headers,device": true,
		"headers":        false,
		"all":            true,
		"all,-device":    false,
		"all,-peer":      true,
	} {
		t.Setenv("ND_TEST_REQUIRE", demands)
		if got := required(list("ND_TEST_REQUIRE"), Device); got != want {
			t.Errorf("with %q, a device is required: %v, want %v", demands, got, want)
		}
	}
}

func TestDevicesAreParsed(t *testing.T) {
	t.Setenv("ND_TEST_DEVICES", "192.0.2.2, 2001:db8::1")
	want := []netip.Addr{netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("2001:db8::1")}
	if got := Devices(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDevicesAreLocal(t *testing.T) {
	for _, device := range NeedDevices(t) {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(device, 0).String())
		if err != nil {
			t.Fatalf("ND_TEST_DEVICES lists %v: %v", device, err)
		}
		listener.Close()
	}
}
