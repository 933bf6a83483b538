package spin

// maxSkipped bounds a Backoff.
const maxSkipped = 4096

// A Backoff skips an optimization, for longer after each miss in a row. Its owner's lock guards it.
type Backoff struct{ skip, next int }

// Allows counts a chance to use the optimization, and reports whether to take it.
func (b *Backoff) Allows() bool {
	if b.skip == 0 {
		return true
	}
	b.skip--
	return false
}

// Won notes that it has paid.
func (b *Backoff) Won() { b.next = 0 }

// Lost notes that it has not. One miss alone changes nothing.
func (b *Backoff) Lost() { b.skip, b.next = b.next, min(4*b.next+4, maxSkipped) }
