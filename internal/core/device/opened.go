package device

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

var (
	opened        sync.Map // the set of the process's open adapters
	lastAdapterID atomic.Uint64
)

func (a *Adapter) addToOpened() {
	a.ID = lastAdapterID.Add(1)
	opened.Store(a, nil)
}

// Opened returns the open adapters of the process, oldest first.
func Opened() (adapters []*Adapter) {
	for a := range opened.Range {
		adapters = append(adapters, a.(*Adapter))
	}
	slices.SortFunc(adapters, func(x, y *Adapter) int { return cmp.Compare(x.ID, y.ID) })
	return adapters
}

// Children returns the adapter's open objects of one type, in no order.
func Children[C Child](a *Adapter) (children []C) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for child := range a.children {
		if c, ok := child.(C); ok {
			children = append(children, c)
		}
	}
	return children
}
