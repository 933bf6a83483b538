package connect

import (
	"context"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/overlapped"
	"github.com/netdirect-go/netdirect/internal/core/queue"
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
		c.goTask("Disconnect", ov, func(ctx context.Context) error {
			c.awaitEnd(pair)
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

// awaitEnd returns once the connector's pair has drained, and that is logged.
func (c *Connector) awaitEnd(pair *queue.Pair) {
	var ended chan struct{}
	c.update(func() { ended = c.ended })
	<-pair.Ended()
	<-ended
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
		c.announceEndAfterLog()
		return nil
	})
}

// cancelWaiters completes the NotifyDisconnects with reason, unless the
// connection has ended and they only wait for the log.
func (c *Connector) cancelWaiters(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.announceEnd()
	c.waiters.FinishAll(reason)
}

// announceEndAfterLog is announceEnd, once the log's handler has had the record
// of the end. It does not wait. The lock is held.
func (c *Connector) announceEndAfterLog() {
	if c.endCause != nil && c.waiters.Len() > 0 && c.adapter.LogQueue.FlushWouldWait() {
		go c.flushLogAndAnnounceEnd()
	} else {
		c.announceEnd()
	}
}

func (c *Connector) flushLogAndAnnounceEnd() {
	var hasEnded bool
	c.update(func() { hasEnded = c.endCause != nil }) // A later end would not be flushed.
	c.adapter.LogQueue.Flush()
	if hasEnded {
		c.update(c.announceEnd)
	}
}

// announceEnd completes the NotifyDisconnects, if the connection has ended. The
// lock is held.
func (c *Connector) announceEnd() {
	status := nd.StatusOf(c.endCause)
	switch {
	case c.endCause == nil:
	case c.stopCause == nil && (status == nd.ConnectionDisconnected || status == nd.ConnectionAborted):
		c.waiters.FinishAll(nil)
	case status == nd.Canceled: // Flush or Close ended it, but here that status would mean a canceled wait.
		c.waiters.FinishAll(fault.As(nd.ConnectionDisconnected, "this side disconnected", c.endCause))
	default:
		c.waiters.FinishAll(c.endCause)
	}
}

// watcher is a Connector as its queue pair sees it.
type watcher Connector

// Stopping implements queue.Watcher.
func (w *watcher) Stopping(cause error) {
	c := (*Connector)(w)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopCause = cause
	if c.state == connecting || c.state == establishing {
		c.tasks.Interrupt(cause)
	}
}

// Ended implements queue.Watcher.
func (w *watcher) Ended(cause error) {
	c := (*Connector)(w)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endCause = cause
	c.logEnd()
	close(c.ended)
	c.announceEndAfterLog()
}
