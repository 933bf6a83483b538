package pattern

import (
	"fmt"
	"strings"
	"testing"
)

func TestCheckFindsEveryWrongBit(t *testing.T) {
	for size := range 27 {
		message := make([]byte, size)
		Fill(message, 7)
		if err := Check(message, 7); err != nil {
			t.Fatal(err)
		}
		for bit := range 8 * size {
			message[bit/8] ^= 1 << (bit % 8)
			if err := Check(message, 7); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("byte %d ", bit/8)) {
				t.Fatalf("with bit %d of %d bytes wrong, got %v", bit, size, err)
			}
			message[bit/8] ^= 1 << (bit % 8)
		}
	}
}

func TestEveryByteChangesAndHasItsTopBit(t *testing.T) {
	before, message := make([]byte, 1003), make([]byte, 1003)
	for number := range uint64(1000) {
		Fill(message, number)
		for i, b := range message {
			if b == before[i] || b < 0x80 {
				t.Fatalf("byte %d of message %d is %#x, after %#x", i, number, b, before[i])
			}
		}
		copy(before, message)
	}
}

func TestMisplacedDataFails(t *testing.T) {
	message := make([]byte, 1<<17)
	Fill(message, 1)
	for shift := 1; shift < len(message); shift *= 2 {
		if Check(message[shift:][:16], 1) == nil {
			t.Errorf("data from offset %d passes at offset 0", shift)
		}
	}
}
