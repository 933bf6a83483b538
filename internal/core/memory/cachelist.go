package memory

// An entryList is a ring through its root. Unlike container/list, it takes an entry
// from another list without allocating.
type entryList struct{ root entry }

func (l *entryList) init() { l.root.previous, l.root.next = &l.root, &l.root }

// front returns nil if l is empty.
func (l *entryList) front() *entry {
	if l.root.next == &l.root {
		return nil
	}
	return l.root.next
}

func (l *entryList) moveToFront(e *entry) {
	e.unlink()
	e.linkAfter(&l.root)
}

func (l *entryList) moveToBack(e *entry) {
	e.unlink()
	e.linkAfter(l.root.previous)
}

func (e *entry) linkAfter(previous *entry) {
	e.previous, e.next = previous, previous.next
	previous.next, e.next.previous = e, e
}

// unlink takes e off its list, if it is on one.
func (e *entry) unlink() {
	if e.next != nil {
		e.previous.next, e.next.previous = e.next, e.previous
		e.previous, e.next = nil, nil
	}
}
