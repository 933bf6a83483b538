package conformance

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A blockingHandler keeps its records. Between block and release, one of its
// methods does not return.
type blockingHandler struct {
	method string
	gate   sync.RWMutex

	mu      sync.Mutex // guards records
	records []slog.Record
}

// block returns release, which the end of the test calls too.
func (h *blockingHandler) block(t *testing.T) (release func()) {
	h.gate.Lock()
	release = sync.OnceFunc(h.gate.Unlock)
	t.Cleanup(release)
	return release
}

func (h *blockingHandler) enter(method string) {
	if method == h.method {
		h.gate.RLock()
		defer h.gate.RUnlock()
	}
}

func (h *blockingHandler) Enabled(context.Context, slog.Level) bool {
	h.enter("Enabled")
	return true
}

func (h *blockingHandler) Handle(_ context.Context, record slog.Record) error {
	h.enter("Handle")
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records = append(h.records, record.Clone())
	return nil
}

func (h *blockingHandler) WithAttrs([]slog.Attr) slog.Handler {
	h.enter("WithAttrs")
	return h
}

func (h *blockingHandler) WithGroup(string) slog.Handler { return h }

// find returns the first record of each message, if they came in this order.
func (h *blockingHandler) find(messages ...string) (found []slog.Record, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	rest := h.records
	for _, message := range messages {
		i := slices.IndexFunc(rest, func(r slog.Record) bool { return r.Message == message })
		if i < 0 {
			return nil, fmt.Errorf("no record %q follows the first %d of %q", message, len(found), messages)
		}
		found, rest = append(found, rest[i]), rest[i+1:]
	}
	return found, nil
}

func TestABlockedLogHandlerStopsNothing(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		for _, method := range []string{"Handle", "Enabled"} {
			t.Run(method, func(t *testing.T) {
				handler := &blockingHandler{method: method}
				logged := fixture.Open(t, target, adapter.WithLogger(slog.New(handler)))
				silent := fixture.Open(t, target)
				left, right := fixture.Pair(t, target, qp.Config{})
				release := handler.block(t)

				want(t, outcome(t, logged.NewEnd(qp.Config{}).StartConnect(silent.Reserve(), cm.Params{})), nd.ConnectionRefused)
				for _, nodes := range [][2]*fixture.Node{{silent, logged}, {logged, silent}} {
					client, server := nodes[0].NewEnd(qp.Config{}), nodes[1].NewEnd(qp.Config{})
					fixture.Join(client, server)
					fixture.Ping(client, server)
					must(t, client.Connector.Disconnect(fixture.Context(t)))
					want(t, server.AwaitEnd(), nd.ConnectionDisconnected)
					fixture.Ping(left, right)
				}
				fixture.Join(logged.NewEnd(qp.Config{}), logged.NewEnd(qp.Config{}))
				must(t, fixture.Go(t, logged.Adapter.Close)())
				fixture.Ping(right, left)

				released := time.Now()
				release()
				fixture.Eventually(t, func() error {
					records, err := handler.find("connection not established", "listening", "connection requested",
						"connection established", "connection ended", "connecting", "adapter closed")
					if slices.ContainsFunc(records, func(r slog.Record) bool { return r.Time.After(released) }) {
						t.Fatal("a record has the time of its delivery, and not of its event")
					}
					return err
				})
			})
		}
	})
}

func TestOpenReturnsBesideABlockedLogHandler(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		for _, method := range []string{"Handle", "Enabled", "WithAttrs"} {
			handler := &blockingHandler{method: method}
			handler.block(t)
			must(t, fixture.Go(t, func() error {
				opened, err := adapter.Open(target.Address, append(target.Options(), adapter.WithLogger(slog.New(handler)))...)
				if err != nil {
					return err
				}
				return opened.Close()
			})())
		}
	})
}

// The buffer has no lock, so the race detector sees a record that is late.
func TestTheLogIsCompleteAfterOpenAndClose(t *testing.T) {
	fixture.EachAlone(t, func(t *testing.T, target fixture.Target) {
		var (
			text  bytes.Buffer
			level slog.LevelVar
		)
		expect := func(message string, count int) {
			t.Helper()
			if got := strings.Count(text.String(), `msg="`+message); got != count {
				t.Errorf("%d records %q, want %d, in:\n%s", got, message, count, &text)
			}
		}
		node := fixture.Open(t, target, adapter.WithLogger(slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{Level: &level}))))
		expect("adapter opened", 1)
		expect("adapter attributes", 0)

		level.Set(slog.LevelDebug)
		fixture.Join(node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{}))
		must(t, node.Adapter.Close())
		expect("connection established", 2)
		expect("adapter closed", 1)
	})
}
