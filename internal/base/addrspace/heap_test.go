package addrspace

import (
	"testing"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

var escaped any

// A failure under a new release of Go means that span no longer matches the runtime's mspan.
func TestAPartLeadsToItsWholeAllocation(t *testing.T) {
	for _, size := range []int{128, 4096, 32 << 10, 1 << 20} {
		whole := make([]byte, size)
		escaped = whole
		want := Allocation{Address: cpu.Address(whole), Size: size, usable: size}
		for _, part := range [][]byte{whole, whole[:1:1], whole[size-1:]} {
			if got, ok := AllocationOf(part); !ok || got != want {
				t.Errorf("got %+v and %v, want %+v", got, ok, want)
			}
		}
	}
}

func TestBytesEndsWhereALargeAllocationWasAskedTo(t *testing.T) {
	whole := make([]byte, 1<<20+8)
	escaped = whole
	a, _ := AllocationOf(whole[5:6:6])
	if got := a.Bytes(whole[5:6:6]); &got[0] != &whole[0] || len(got) != len(whole) {
		t.Errorf("got %d bytes at %p, want %d at %p", len(got), got, len(whole), whole)
	}
}

var global [64]byte

func TestAGlobalHasNoAllocation(t *testing.T) {
	if got, ok := AllocationOf(global[:]); ok {
		t.Errorf("got %+v", got)
	}
}

func TestAnAllocationTellsOfItsPointers(t *testing.T) {
	message := new(struct {
		header  [64]byte
		payload []byte
	})
	escaped = message
	if got, _ := AllocationOf(message.header[:]); !got.HasPointers {
		t.Errorf("got %+v", got)
	}
}
