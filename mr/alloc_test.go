package mr_test

import (
	"bytes"
	"errors"
	"math"
	"os"
	"testing"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

func TestAllocGivesZeroedBytesOnAPage(t *testing.T) {
	for _, size := range []int{1, os.Getpagesize(), 1<<20 + 1} {
		buffer, err := mr.Alloc(size)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(buffer, make([]byte, size)) || cap(buffer) != size || mr.Address(buffer)%uint64(os.Getpagesize()) != 0 {
			t.Errorf("Alloc(%d) gave %d of %d bytes at %#x, or they are not zero", size, len(buffer), cap(buffer), mr.Address(buffer))
		}
		buffer[size-1] = 1
		if err := mr.Free(buffer); err != nil {
			t.Error(err)
		}
	}
}

func TestAllocRefusesImpossibleSizes(t *testing.T) {
	for size, status := range map[int]nd.Status{0: nd.InvalidBufferSize, -1: nd.InvalidBufferSize, math.MaxInt: nd.NoMemory} {
		if _, err := mr.Alloc(size); !errors.Is(err, status) {
			t.Errorf("Alloc(%d) gave %v, want %v", size, err, status)
		}
	}
}

func TestFreeTakesOnlyTheStartOfALiveAllocation(t *testing.T) {
	buffer, err := mr.Alloc(64)
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range []struct {
		buffer []byte
		want   nd.Status
	}{
		{nil, nd.InvalidParameter},
		{make([]byte, 64), nd.InvalidParameter},
		{buffer[1:], nd.InvalidParameter},
		{buffer[:1], nd.Success},
		{buffer, nd.InvalidParameter},
	} {
		if err := mr.Free(c.buffer); nd.StatusOf(err) != c.want {
			t.Errorf("Free %d gave %v, want %v", i, err, c.want)
		}
	}
}
