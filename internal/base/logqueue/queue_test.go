package logqueue

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
)

// The tests run on a fake clock, so the durations that they compare are exact.
// Each fails if it leaves a goroutine blocked.

// A sink keeps the lines of a handler at level Info. It has no lock.
type sink struct {
	beforeLine func()
	lines      []string
}

func (s *sink) Write(line []byte) (int, error) {
	s.beforeLine()
	s.lines = append(s.lines, string(line))
	return len(line), nil
}

func newSink(beforeLine func()) (*sink, *slog.Logger, *Queue) {
	s := &sink{beforeLine: beforeLine}
	onlyMessage := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}
	logger := Wrap(slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{ReplaceAttr: onlyMessage})))
	return s, logger, Of(logger)
}

func TestFlushWaitsForAHandlerThatKeepsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, logger, queue := newSink(func() { time.Sleep(time.Millisecond) })
		logger.Info("first")
		logger.Debug("unwanted")
		logger.With("a", 1).WithGroup("g").Warn("second", "b", 2)
		testenv.Takes(t, 2*time.Millisecond, queue.Flush)
		if want := []string{"msg=first\n", "msg=second a=1 g.b=2\n"}; !slices.Equal(s.lines, want) {
			t.Errorf("the log is %q, want %q", s.lines, want)
		}
	})
}

func TestABlockedHandlerIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		_, logger, queue := newSink(func() { <-release })
		testenv.Takes(t, flushBlockedTime, func() {
			for range 10 {
				logger.Info("event")
				queue.Flush()
			}
		})
		testenv.Takes(t, drainBlockedTime-flushBlockedTime, queue.Drain)
		testenv.Takes(t, 0, queue.Drain)
	})
}

func TestOnlyDrainWaitsForASlowHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const delay = 30 * time.Millisecond
		_, logger, queue := newSink(func() { time.Sleep(delay) })
		testenv.Takes(t, slowRecords*delay, func() {
			for range slowRecords + 10 {
				logger.Info("event")
				queue.Flush()
			}
		})
		testenv.Takes(t, 10*delay, queue.Drain)
		for range 50 {
			logger.Info("event")
		}
		testenv.Takes(t, drainTime, queue.Drain)
		testenv.Takes(t, 50*delay-drainTime, queue.Drain)
	})
}

func TestAFullQueueReportsWhatItDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		s, logger, queue := newSink(func() { <-release })
		logger.Debug("teaches the queue that this level is unwanted")
		queue.Flush()
		for i := range capacity / 2 {
			logger.Info("event", "i", i)
		}
		for i := capacity / 2; i < capacity+7; i++ {
			logger.Debug("unwanted")
			logger.Info("event", "i", i)
		}
		close(release)
		queue.Drain()
		logger.Info("later")
		queue.Drain()

		var want []string
		for i := range capacity {
			want = append(want, fmt.Sprintf("msg=event i=%d\n", i))
		}
		want = append(want, "msg=\"log records dropped, since the handler fell behind\" count=7\n", "msg=later\n")
		if !slices.Equal(s.lines, want) {
			t.Errorf("the log has %d lines, want %d, and ends with %q", len(s.lines), len(want), s.lines[len(s.lines)-3:])
		}
	})
}

func TestNoLoggerHasNoQueue(t *testing.T) {
	queue := Of(slog.New(slog.DiscardHandler))
	if Wrap(nil) != nil || queue != nil || queue.FlushWouldWait() {
		t.Fatal("there is a queue")
	}
	queue.Flush()
	queue.Drain()
}
