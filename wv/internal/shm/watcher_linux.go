package shm

import (
	"cmp"
	"runtime"
	"slices"
	"sync"

	"github.com/netdirect-go/netdirect/wv/internal/epoll"
)

// A watcher serves the sleeping links of some adapters. Each adapter has its own, until there are as
// many as processors. Further ones share, so that a program with an adapter for each connection
// also gets its wake-ups in batches. A poll of one may then do some work of another.
type watcher struct {
	poller   *epoll.Poller
	bells    bells
	adapters int
}

var watchers struct {
	sync.Mutex
	open []*watcher
}

func acquireWatcher() (w *watcher, err error) {
	watchers.Lock()
	defer watchers.Unlock()
	if len(watchers.open) < max(runtime.GOMAXPROCS(0), 2) {
		w = new(watcher)
		if w.poller, err = epoll.Open(&w.bells); err != nil {
			return nil, err
		}
		watchers.open = append(watchers.open, w)
	}
	w = slices.MinFunc(watchers.open, func(a, b *watcher) int { return cmp.Compare(a.adapters, b.adapters) })
	w.adapters++
	return w, nil
}

func (w *watcher) release() {
	watchers.Lock()
	defer watchers.Unlock()
	if w.adapters--; w.adapters == 0 {
		watchers.open = slices.DeleteFunc(watchers.open, func(other *watcher) bool { return other == w })
		w.poller.Close()
	}
}
