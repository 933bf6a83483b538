//go:build linux

package ibv

import (
	"testing"

	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

func TestAnEmptyRequestLeavesNoTraceOfThePreviousBuffer(t *testing.T) {
	staged := []verbs.SGE{{Address: 0x1000, Length: 4096, Key: 7}}
	if copySGEs(staged, nil); staged[0] != (verbs.SGE{}) {
		t.Errorf("the first SGE is still %+v", staged[0])
	}
}
