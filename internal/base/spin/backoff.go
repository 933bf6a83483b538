package spin

// maxSkipped bounds a Backoff.
const maxSkipped = 4096

// A Backoff leaves out a bet on the near future, such as that a reply is about to
// come, more times the more often in a row it was lost. Its owner's lock guards it.
type Backoff struct{ skip, next int }

// Allows counts a chance to bet, and reports whether to take it.
func (b *Backoff) Allows() bool {
	if b.skip == 0 {
		return true
	}
	b.skip--
	return false
}

// Won notes that the bet has paid.
func (b *Backoff) Won() { b.next = 0 }

// Lost notes that it has not. One loss alone changes nothing.
func (b *Backoff) Lost() { b.skip, b.next = b.next, min(4*b.next+4, maxSkipped) }
