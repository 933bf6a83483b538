package connect

import (
	"context"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/nd"
)

var errDisconnected = fault.New(nd.ConnectionDisconnected, "this side disconnected")

// Disconnect starts to end the connection.
func (c *Connector) Disconnect(ov *nd.Overlapped) error {
	return c.start("Disconnect", ov, func() error {
		c.mu.Lock()
		err := c.expectLocked(nd.ConnectionInvalid, established)
		pair, connection := c.pair, c.connection()
		c.mu.Unlock()
		if err != nil {
			return err
		}
		pair.End(errDisconnected)
		c.tasks.Go("Disconnect", ov, func(ctx context.Context) error {
			<-pair.Ended()
			select {
			case c.lingering <- struct{}{}:
				defer func() { <-c.lingering }()
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			return overlapped.Blame(ctx, connection.Linger(ctx))
		})
		return nil
	})
}

// NotifyDisconnect starts to wait for the connection's end.
func (c *Connector) NotifyDisconnect(ov *nd.Overlapped) error {
	return c.start("NotifyDisconnect", ov, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err := c.expectLocked(nd.ConnectionInvalid, answered, establishing, established); err != nil {
			return err
		}
		c.waiters.Add("NotifyDisconnect", ov, struct{}{})
		c.announceEnd()
		return nil
	})
}

// announceEnd completes the NotifyDisconnects, if the connection has ended.
func (c *Connector) announceEnd() {
	status := nd.StatusOf(c.ending)
	switch {
	case c.ending == nil:
	case c.stopped == nil && (status == nd.ConnectionDisconnected || status == nd.ConnectionAborted):
		c.waiters.FinishAll(nil)
	case status == nd.Canceled: // by Flush or Close; here that status means a canceled wait
		c.waiters.FinishAll(fault.As(nd.ConnectionDisconnected, "this side disconnected", c.ending))
	default:
		c.waiters.FinishAll(c.ending)
	}
}

// watcher is a Connector as its queue pair sees it.
type watcher Connector

// Stopping implements queue.Watcher.
func (w *watcher) Stopping(cause error) {
	c := (*Connector)(w)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = cause
	if c.state == connecting || c.state == establishing {
		c.tasks.Interrupt(cause)
	}
}

// Ended implements queue.Watcher.
func (w *watcher) Ended(cause error) {
	c := (*Connector)(w)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ending = cause
	c.logEnd()
	c.announceEnd()
}
