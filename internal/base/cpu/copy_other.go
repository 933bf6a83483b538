//go:build !amd64

package cpu

// Put is copy into memory that this processor will not read soon.
func Put(dst, src []byte) { copy(dst, src) }

// Get is copy out of memory that another processor has Put.
func Get(dst, src []byte) { copy(dst, src) }

// WillRead is a hint that this architecture does without.
func WillRead[Line any]([]Line) {}

// WillWrite does nothing here.
func WillWrite[Line any](*Line) {}

// Pause idles for some 20 ns, between two looks at a line.
func Pause() {
	for range 64 { //nolint:revive // the compiler keeps an empty loop
	}
}
