package interop

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

const (
	patience   = 3 * fixture.Patience
	exitPrefix = "the program ended with: "
)

// A program is one that an agent runs.
type program struct {
	t      *testing.T
	lines  *bufio.Scanner
	output strings.Builder
}

func (p place) start(t *testing.T, format string, args ...any) *program {
	t.Helper()
	line := fmt.Sprintf(format, args...)
	conn, err := p.agent()
	fixture.Must(t, err)
	started := &program{t: t, lines: bufio.NewScanner(conn)}
	t.Cleanup(func() {
		if t.Failed() {
			_ = conn.SetDeadline(time.Now().Add(time.Second))
			for started.scan() {
			}
			t.Logf("%s on %v:\n%s", line, p.address, &started.output)
		}
		conn.Close()
	})
	fixture.Must(t, conn.SetDeadline(time.Now().Add(patience)))
	fixture.Must(t, json.NewEncoder(conn).Encode(strings.Fields(line)))
	return started
}

func (p *program) scan() bool {
	if !p.lines.Scan() {
		return false
	}
	fmt.Fprintln(&p.output, p.lines.Text())
	return true
}

// await returns the group of the next line that matches.
func (p *program) await(pattern string) string {
	p.t.Helper()
	for re := regexp.MustCompile(pattern); p.scan(); {
		if match := re.FindStringSubmatch(p.lines.Text()); match != nil {
			return match[1]
		}
	}
	p.t.Fatalf("the program never printed %q: %v", pattern, p.lines.Err())
	return ""
}

// succeeds returns all the output of a program that must exit with status 0.
func (p *program) succeeds() string {
	p.t.Helper()
	fixture.Equal(p.t, "the program's failure", p.await(exitPrefix+"(.*)"), "<nil>")
	return p.output.String()
}

var portsUsed atomic.Uint32

// freshPort is for rdma-core's servers, which cannot tell a port that the system chose.
func (p place) freshPort() netip.AddrPort {
	return netip.AddrPortFrom(p.address, uint16(agentPort+portsUsed.Add(1)))
}

var oneRead = cm.Params{InboundReadLimit: 1, OutboundReadLimit: 1}

// connectOnceListening connects to a server that does not say when it listens.
func connectOnceListening(t *testing.T, end *fixture.End, server netip.AddrPort) {
	t.Helper()
	var err error
	fixture.Eventually(t, func() error {
		if err = end.Connector.Connect(fixture.Context(t), end.QueuePair, server, oneRead); nd.StatusOf(err) == nd.ConnectionRefused {
			return err
		}
		return nil
	})
	fixture.Must(t, err)
	fixture.Must(t, end.Connector.CompleteConnect(fixture.Context(t)))
}

func accept(t *testing.T, end *fixture.End, listener fixture.Listener) {
	t.Helper()
	fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
	fixture.Must(t, end.Connector.Accept(fixture.Context(t), end.QueuePair, oneRead))
}
