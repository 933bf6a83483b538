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

// abandonAfter runs work. If work is still running when grace has passed since the end of ctx,
// it returns without waiting. That is needed because no context can interrupt opening a FIFO,
// writing to a full pipe, or waiting for a disk.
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
