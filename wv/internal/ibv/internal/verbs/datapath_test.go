//go:build linux

package verbs

import (
	"testing"
	"unsafe"

	"github.com/netdirect-go/netdirect/wv"
)

func TestAnEmptyRequestLeavesNoTraceOfThePreviousBuffer(t *testing.T) {
	staged := []SGE{{Address: 0x1000, Length: 4096, Key: 7}}
	if copySGEs(staged, nil); staged[0] != (SGE{}) {
		t.Errorf("the first SGE is still %+v", staged[0])
	}
}

func TestTheLibraryCanReadASlotsSGEsInPlace(t *testing.T) {
	list := [2]wv.SGE{{Address: 1, Length: 2, Key: 3}, {Address: 4, Length: 5, Key: 6}}
	want := [2]SGE{{Address: 1, Length: 2, Key: 3}, {Address: 4, Length: 5, Key: 6}}
	if unsafe.Sizeof(list) != unsafe.Sizeof(want) || *(*[2]SGE)(unsafe.Pointer(&list)) != want {
		t.Error("wv.SGE has not the layout of ibv_sge")
	}
}
