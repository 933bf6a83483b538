package ndabi

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"unsafe"
)

func TestLayoutsOf64BitWindows(t *testing.T) {
	if pointerSize != 8 {
		return
	}
	for _, c := range []struct {
		name      string
		got, want uintptr
	}{
		{"size of SGE", unsafe.Sizeof(SGE{}), 16},
		{"SGE.MemoryRegionToken", unsafe.Offsetof(SGE{}.MemoryRegionToken), 12},
		{"size of Result", unsafe.Sizeof(Result{}), 32},
		{"Result.RequestType", unsafe.Offsetof(Result{}.RequestType), 24},
		{"size of AdapterInfo", unsafe.Sizeof(AdapterInfo{}), 96},
		{"AdapterInfo.MaxInitiatorSge", unsafe.Offsetof(AdapterInfo{}.MaxInitiatorSge), 32},
		{"AdapterInfo.AdapterFlags", unsafe.Offsetof(AdapterInfo{}.AdapterFlags), 92},
		{"first entry of an address list", uintptr(listHeaderSize), 8},
	} {
		if c.got != c.want {
			t.Errorf("%s: %d, want %d", c.name, c.got, c.want)
		}
	}
}

func TestSockaddr(t *testing.T) {
	for text, want := range map[string][]byte{
		"192.0.2.1:258":   {2, 0, 1, 2, 192, 0, 2, 1, 15: 0},
		"[fe80::9%7]:258": {23, 0, 1, 2, 8: 0xfe, 0x80, 23: 9, 7, 27: 0},
	} {
		addr := netip.MustParseAddrPort(text)
		if got := AppendSockaddr(nil, addr); !bytes.Equal(got, want) {
			t.Errorf("AppendSockaddr(%v) = %v, want %v", addr, got, want)
		}
		if got, ok := ParseSockaddr(want); !ok || got != addr {
			t.Errorf("ParseSockaddr(%v) = %v, %v", want, got, ok)
		}
		if got, ok := ParseSockaddr(want[:len(want)-1]); ok {
			t.Errorf("%v without its last byte parses as %v", addr, got)
		}
	}
	if got, ok := ParseSockaddr([]byte{1, 27: 0}); ok {
		t.Errorf("family 1 parses as %v", got)
	}
}

// onHeap keeps a list from moving with the stack, as its entries point into it.
var onHeap []byte

func TestAddressList(t *testing.T) {
	addrs := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("fe80::1%3")}
	size := PutAddressList(nil, addrs)
	onHeap = make([]byte, size)
	list := onHeap
	if PutAddressList(list[:size-1], addrs); !bytes.Equal(list, make([]byte, size)) {
		t.Error("a list that is too short was written to")
	}
	PutAddressList(list, addrs)
	if got := ParseAddressList(list); !slices.Equal(got, addrs) {
		t.Errorf("read back %v, want %v", got, addrs)
	}
	if got := ParseAddressList(list[:size-1]); !slices.Equal(got, addrs[:1]) {
		t.Errorf("a list cut short gives %v, want %v", got, addrs[:1])
	}
	if got := ParseAddressList(slices.Clone(list)); got != nil {
		t.Errorf("entries that point elsewhere give %v", got)
	}
}
