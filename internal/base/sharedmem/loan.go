package sharedmem

import "time"

// patience is how long one copy of a borrower may take before the borrower counts as stopped.
const patience = 250 * time.Millisecond

// A Loan is another process's permission to use its mapping of a block.
type Loan interface {
	// Lapsed reports whether the grant behind the loan has ended.
	Lapsed() bool
	// Withdraw lets the borrower start no further copy.
	Withdraw()
	// Settle ends a withdrawn loan. It waits until the deadline for a copy that
	// is under way, and returns the part of the block that this may still touch.
	Settle(deadline time.Time) Extent
}

// An Extent is a part of a block, by its offsets. The zero value is empty.
type Extent struct{ Start, End int }

func (e Extent) size() int { return e.End - e.Start }

// Whole returns the block that buffer is all of, or nil. The caller has retained it.
func Whole(buffer []byte) *Block {
	if b := lookUp(buffer); b != nil && len(b.data) == len(buffer) {
		return b
	}
	return nil
}

// Data returns the block's memory.
func (b *Block) Data() []byte { return b.data }

// Lend records a loan, if the block can be lent now. It calls offer with the block's file, and
// offer returns the loan or nil. Lend never waits.
func (b *Block) Lend(offer func(fd int) Loan) {
	if !b.lending.TryLock() {
		return
	}
	defer b.lending.Unlock()
	if b.obstacle.Load() != nil {
		return
	}
	fd, _ := b.mapping.file()
	if b.loans == nil {
		b.loans = map[Loan]struct{}{}
	}
	if loan := offer(fd); loan != nil {
		b.loans[loan] = struct{}{}
	}
}

// MayBeLent reports, without waiting, whether there may be a loan to recall. It
// takes a nil block.
func (b *Block) MayBeLent() bool {
	if b == nil {
		return false
	}
	if !b.lending.TryLock() {
		return true
	}
	defer b.lending.Unlock()
	return len(b.loans) > 0
}

// RecallLapsed ends the loans that have lapsed. Once it returns, their borrowers
// cannot change the block or see it change. It takes a nil block.
func (b *Block) RecallLapsed() {
	if b != nil {
		b.recall(Loan.Lapsed)
	}
}

// Recall is RecallLapsed for one loan, lapsed or not.
func (b *Block) Recall(loan Loan) {
	b.recall(func(other Loan) bool { return other == loan })
}

// Pin is called before a device pins the pages of buffer. If buffer is in a block, the caller
// must have retained that block. Its pages can no longer be replaced, so the block is never
// lent again.
func Pin(buffer []byte) (isInBlock bool) {
	b := lookUp(buffer)
	if b != nil {
		b.lending.Lock()
		b.obstacle.Store(&pinned)
		b.lending.Unlock()
		b.recall(everyLoan)
	}
	return b != nil
}

func everyLoan(Loan) bool { return true }

func (b *Block) recall(selected func(Loan) bool) {
	b.lending.Lock()
	defer b.lending.Unlock()
	if exposed := b.settle(selected); len(exposed) > 0 {
		// A peer's mapping cannot be revoked. So these parts get new pages, which no borrower
		// has mapped.
		b.obstacle.CompareAndSwap(nil, &moved)
		b.mapping.move(append(exposed, b.settle(everyLoan)...))
	}
}

// settle ends loans, and returns what their borrowers may still touch.
func (b *Block) settle(selected func(Loan) bool) (exposed []Extent) {
	var withdrawn []Loan
	for loan := range b.loans {
		if selected(loan) {
			loan.Withdraw()
			delete(b.loans, loan)
			withdrawn = append(withdrawn, loan)
		}
	}
	deadline := time.Now().Add(patience)
	for _, loan := range withdrawn {
		if extent := loan.Settle(deadline); extent.size() > 0 {
			exposed = append(exposed, extent)
		}
	}
	return exposed
}
