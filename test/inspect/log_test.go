package inspect

import (
	"fmt"
	"log/slog"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A journal is a log that can be read while it is written.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) option() adapter.Option {
	return adapter.WithLogger(slog.New(slog.NewTextHandler(j, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

// take returns what has been logged since the last call.
func (j *journal) take() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer j.text.Reset()
	return j.text.String()
}

// missing returns an error unless each pattern matches what has been logged since the last take.
func (j *journal) missing(patterns []string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(j.text.String()) {
			return fmt.Errorf("no %q in:\n%s", pattern, j.text.String())
		}
	}
	return nil
}

func (j *journal) expect(t *testing.T, patterns ...string) {
	t.Helper()
	// A machine with a device may be emulated, and so slow that the handler counts as blocked.
	if len(testenv.Devices()) > 0 {
		fixture.Eventually(t, func() error { return j.missing(patterns) })
	}
	if err := j.missing(patterns); err != nil {
		t.Error(err)
	}
	j.take()
}

func TestTheLogHasEveryEventAndNothingOfTheDataPath(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		var log journal
		node := fixture.Open(t, target, log.option())
		log.expect(t, `INFO msg="adapter opened" provider=`+target.Provider, `DEBUG msg="adapter attributes".*MaxInlineDataSize.*InboundReadPool`)

		client, server := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{})
		fixture.Want(t, fixture.Outcome(t, client.StartConnect(node.Reserve(), cm.Params{})), nd.ConnectionRefused)
		log.expect(t, `WARN msg="connection not established".*ND_CONNECTION_REFUSED`)

		fixture.Join(client, server)
		events := []string{`msg=listening`, `msg=connecting`, `msg="connection requested"`, `(?s)(msg="connection established".*inbound_reads=4.*){2}`}
		if target.Transport == fixture.RoCE {
			events = append(events, `msg=route .* mtu=[1-9].* grh=`)
		}
		log.expect(t, events...)

		exchange(t, client, server)
		fixture.Equal(t, "the log of the data path", log.take(), "")

		fixture.Must(t, client.Connector.Disconnect(fixture.Context(t)))
		log.expect(t, `INFO msg="connection ended".*this side disconnected`)

		client, server = node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{})
		fixture.Join(client, server)
		fixture.Must(t, client.Send("bad", []nd.SGE{{Buffer: make([]byte, 4096), MemoryRegionToken: 1}}, 0))
		fixture.Want(t, client.AwaitEnd(), nd.AccessViolation)
		log.expect(t, `WARN msg="connection failed".*ACCESS_VIOLATION`)
	})
}

func TestTheLogTellsWhyEachProviderDeclined(t *testing.T) {
	t.Setenv("ND_PROVIDER", "")
	var log journal
	_, err := adapter.Open(netip.MustParseAddr("203.0.113.77"), log.option())
	fixture.Want(t, err, nd.InvalidAddress)
	log.expect(t, `declined" provider=ibv`, `declined" provider=shm`, `declined" provider=iwarp`, `WARN msg="adapter did not open"`)
}
