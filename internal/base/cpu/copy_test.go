package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopiesMoveExactlyTheirBytesAtAnyAlignment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	source := make([]byte, 16<<10)
	for i := range source {
		source[i] = byte(1 + random.IntN(255))
	}
	for name, move := range map[string]func(dst, src []byte){"Put": Put, "Get": Get} {
		for range 2000 {
			from, to, size := random.IntN(2*LineSize), random.IntN(2*LineSize), random.IntN(8<<10)
			got, want := make([]byte, len(source)), make([]byte, len(source))
			move(got[to:to+size], source[from:from+size])
			copy(want[to:], source[from:from+size])
			if !bytes.Equal(got, want) {
				t.Fatalf("%s of %d bytes from offset %d to offset %d differs from copy", name, size, from, to)
			}
		}
	}
}
