package main

import (
	"context"
	"time"
)

// After a signal, the program has closeTime to end in order, and then removeTime to remove
// its drafts.
const (
	closeTime  = 500 * time.Millisecond
	removeTime = 5 * time.Second
)

// abandonAfter runs work, and leaves it behind if it outlasts ctx by more than grace. No
// context can end the opening of a FIFO, a write to a full pipe, or the wait for a disk.
func abandonAfter(ctx context.Context, grace time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return ctx.Err()
	}
}
