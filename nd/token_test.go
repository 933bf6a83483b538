package nd_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/netdirect-go/netdirect/nd"
)

func TestRemoteTokenMarshalsAsWindowsHoldsIt(t *testing.T) {
	data, err := nd.RemoteToken(0x04030201).MarshalBinary()
	if diff := cmp.Diff([]byte{1, 2, 3, 4}, data); err != nil || diff != "" {
		t.Fatalf("error %v; bytes (-want +got):\n%s", err, diff)
	}
	var token nd.RemoteToken
	if err := token.UnmarshalBinary(data); err != nil || token != 0x04030201 {
		t.Errorf("got %#x and %v back", token, err)
	}
	for _, size := range []int{0, 3, 5} {
		if err := token.UnmarshalBinary(make([]byte, size)); !errors.Is(err, nd.InvalidBufferSize) {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
}
