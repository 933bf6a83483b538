//go:build !linux

package transfer

import (
	"testing"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }
