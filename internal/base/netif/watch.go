package netif

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/background"
)

// A Subject is something whose changes can be watched.
type Subject uint8

// The subjects.
const (
	Links       Subject = iota // interfaces and their addresses
	RDMADevices                // and their nodes in /dev
)

const (
	// The kernel fills a GID table, and udev opens a device's node to users, some
	// time after the event. So a change is reported again after firstRepeat, and
	// then at growing intervals up to lastRepeat.
	firstRepeat = 20 * time.Millisecond
	lastRepeat  = 6 * time.Second

	// pollInterval applies where the system tells of no changes.
	pollInterval = 2 * time.Second
)

// Watch returns a channel that gets a value when one of the subjects may have
// changed since the call. Once ctx has ended and nothing of the watch is left, the
// channel is closed.
func Watch(ctx context.Context, subjects ...Subject) <-chan struct{} {
	events, changes := make(chan struct{}, 1), make(chan struct{}, 1)
	var sources []io.Closer
	var reading sync.WaitGroup
	var poll <-chan time.Time
	for _, subject := range subjects {
		source, err := subscribe(subject)
		if err != nil {
			poll = time.Tick(pollInterval)
			continue
		}
		sources = append(sources, source)
		background.GoIn(&reading, func() {
			for source.await() {
				signal(events)
			}
		})
	}
	background.Go(func() {
		relay(ctx, events, poll, changes)
		for _, source := range sources {
			_ = source.Close()
		}
		reading.Wait()
		close(changes)
	})
	return changes
}

// relay signals changes for each event and poll, and repeats that after an event.
func relay(ctx context.Context, events <-chan struct{}, poll <-chan time.Time, changes chan<- struct{}) {
	var repeat <-chan time.Time
	var interval time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-poll:
		case <-events:
			interval = firstRepeat
			repeat = time.After(interval)
		case <-repeat:
			if interval *= 4; interval <= lastRepeat {
				repeat = time.After(interval)
			}
		}
		signal(changes)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
