package nd_test

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

func TestRemoteBufferHasItsDocumentedForm(t *testing.T) {
	buffer := nd.RemoteBuffer{Address: 0x0102030405060708, Length: 0x1112131415161718, Token: 0x24232221}
	data, err := buffer.MarshalBinary()
	if got := hex.EncodeToString(data); err != nil || got != "0102030405060708"+"1112131415161718"+"21222324" {
		t.Fatalf("marshalled as %s, %v", got, err)
	}
	for name, c := range map[string]struct {
		data []byte
		want nd.Status
	}{
		"exact":        {data, nd.Success},
		"padded":       {slices.Concat(data, make([]byte, 36)), nd.Success},
		"empty":        {nil, nd.InvalidBufferSize},
		"short":        {data[:19], nd.InvalidBufferSize},
		"long":         {slices.Concat(data, []byte{0, 1}), nd.InvalidBufferSize},
		"a huge size":  {slices.Concat(data[:8], []byte{0x80}, data[9:]), nd.DataError},
		"wraps around": {slices.Concat([]byte{0xFF}, data[1:]), nd.DataError},
	} {
		var got, want nd.RemoteBuffer
		if c.want == nd.Success {
			want = buffer
		}
		if err := got.UnmarshalBinary(c.data); nd.StatusOf(err) != c.want || got != want {
			t.Errorf("%s: got %+v, %v; want %+v, %v", name, got, err, want, c.want)
		}
	}
	if _, err := (nd.RemoteBuffer{Length: -1}).MarshalBinary(); !errors.Is(err, nd.InvalidParameter) {
		t.Errorf("a negative length gave %v", err)
	}
}

func TestRemoteBufferSlicesOnlyWithinItself(t *testing.T) {
	buffer := nd.RemoteBuffer{Address: 1000, Length: 10, Token: 7}
	for _, c := range [][2]int{{0, 10}, {3, 4}, {10, 0}, {9, 1}} {
		want := nd.RemoteBuffer{Address: 1000 + uint64(c[0]), Length: c[1], Token: 7}
		if got, err := buffer.Slice(c[0], c[1]); err != nil || got != want {
			t.Errorf("Slice%v is %+v, %v", c, got, err)
		}
	}
	for _, c := range [][2]int{{0, 11}, {11, 0}, {10, 1}, {-1, 1}, {1, -1}, {1, math.MaxInt}, {math.MaxInt, math.MaxInt}} {
		if got, err := buffer.Slice(c[0], c[1]); !errors.Is(err, nd.InvalidParameter) {
			t.Errorf("Slice%v is %+v, %v", c, got, err)
		}
	}
}
