package sharedmem

import (
	"time"

	"github.com/netdirect-go/netdirect/internal/base/cpu"
)

// patience is how long a borrower may take over one copy before it counts as stopped.
const patience = 250 * time.Millisecond

// A Loan is another process's permission to use its mapping of a block.
type Loan interface {
	// Withdraw lets the borrower start no further copy.
	Withdraw()
	// Settle ends a withdrawn loan. It waits until the deadline for a copy that
	// is under way, and reports whether none is left.
	Settle(deadline time.Time) bool
}

// Whole returns the block that buffer is all of, or nil. The caller has retained it.
func Whole(buffer []byte) *Block {
	registry.Lock()
	defer registry.Unlock()
	if i, found := find(cpu.Address(buffer)); found && len(registry.blocks[i].data) == len(buffer) {
		return registry.blocks[i]
	}
	return nil
}

// Data returns the block's memory.
func (b *Block) Data() []byte { return b.data }

// Lend records a loan under the key that grants it, if the block can be lent
// just now. Offer gets the block's file, and returns the loan or nil. It never waits.
func (b *Block) Lend(key uint32, offer func(fd int) Loan) {
	if !b.lending.TryLock() {
		return
	}
	defer b.lending.Unlock()
	fd, ok := b.mapping.file()
	if !ok || b.pinned {
		return
	}
	if b.loans == nil {
		b.loans = map[Loan]uint32{}
	}
	if loan := offer(fd); loan != nil {
		b.loans[loan] = key
	}
}

// Recall ends the loans made under key. Once it returns, their borrowers cannot
// change the block or see it change.
func (b *Block) Recall(key uint32) {
	b.recall(func(_ Loan, granted uint32) bool { return granted == key })
}

// RecallLoan is Recall for one loan.
func (b *Block) RecallLoan(loan Loan) {
	b.recall(func(other Loan, _ uint32) bool { return other == loan })
}

// Pin is for a device that is about to hold on to the block's pages. They can
// never move after that, so the block is lent no more. It takes a nil block.
func (b *Block) Pin() {
	if b != nil {
		b.lending.Lock()
		b.pinned = true
		b.lending.Unlock()
		b.recall(everyLoan)
	}
}

func everyLoan(Loan, uint32) bool { return true }

func (b *Block) recall(selected func(Loan, uint32) bool) {
	b.lending.Lock()
	defer b.lending.Unlock()
	if !b.settle(selected) {
		// A mapping cannot be taken back, so the block moves away from it, and
		// thereby from the other borrowers too.
		b.settle(everyLoan)
		b.mapping.makePrivate()
	}
}

func (b *Block) settle(selected func(Loan, uint32) bool) (clean bool) {
	if len(b.loans) == 0 {
		return true
	}
	for loan, key := range b.loans {
		if selected(loan, key) {
			loan.Withdraw()
		}
	}
	clean = true
	deadline := time.Now().Add(patience)
	for loan, key := range b.loans {
		if selected(loan, key) {
			clean = loan.Settle(deadline) && clean
			delete(b.loans, loan)
		}
	}
	return clean
}
