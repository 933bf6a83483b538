package logqueue

import (
	"context"
	"log/slog"
	"sync"
)

// Wrap returns a logger whose records reach the handler of logger through a new
// queue. Only the queue's goroutine calls that handler. Nil gives nil.
func Wrap(logger *slog.Logger) *slog.Logger {
	if logger == nil {
		return nil
	}
	return slog.New(handler{&Queue{lowest: slog.LevelDebug}, logger.Handler})
}

// Of returns the queue of a logger that comes from Wrap, and otherwise nil.
func Of(logger *slog.Logger) *Queue {
	h, _ := logger.Handler().(handler)
	return h.queue
}

// A handler queues records for the program's handler.
type handler struct {
	queue *Queue
	// target returns the program's handler. It is a function because deriving
	// one with attributes runs the program's code too.
	target func() slog.Handler
}

// Enabled leaves the choice to the queue's goroutine, since the program's
// Enabled may block, and its answer may change.
func (handler) Enabled(context.Context, slog.Level) bool { return true }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	h.queue.push(h.target, record)
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.queue, sync.OnceValue(func() slog.Handler { return h.target().WithAttrs(attrs) })}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.queue, sync.OnceValue(func() slog.Handler { return h.target().WithGroup(name) })}
}
