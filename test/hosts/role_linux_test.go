package hosts

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// roleVariable has the test program play a role instead.
const roleVariable = "HOSTS_ROLE"

// A role is what another process does on 127.0.0.1. A server prints its address, and
// a client its outcome.
type role struct {
	Provider    string
	Serve       int            // so many clients, one at a time
	Dial        netip.AddrPort // or else
	Descriptors uint64         // a limit, unless 0
}

func playRole(encoded string) {
	var r role
	err := json.Unmarshal([]byte(encoded), &r)
	if err == nil {
		err = r.play()
	}
	fmt.Printf("permission=%v %v\n", errors.Is(err, os.ErrPermission), err)
}

func (r role) play() error {
	ctx, cancel := context.WithTimeout(context.Background(), fixture.Patience)
	defer cancel()
	if r.Descriptors > 0 {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: r.Descriptors, Max: r.Descriptors}); err != nil {
			return err
		}
	}
	a, err := adapter.Open(addr("127.0.0.1"), adapter.WithProvider(r.Provider))
	if err != nil {
		return err
	}
	defer a.Close()
	if r.Serve == 0 {
		return withEnd(a, func(c *cm.Connector, pair *qp.QueuePair) error {
			if err := c.Connect(ctx, pair, r.Dial, cm.Params{}); err != nil {
				return err
			}
			return c.CompleteConnect(ctx)
		})
	}
	listener, err := a.CreateListener()
	if err != nil {
		return err
	}
	err = errors.Join(listener.Bind(netip.MustParseAddrPort("127.0.0.1:0")), listener.Listen(0))
	fmt.Println(first(listener.GetLocalAddress()))
	for n := 0; n < r.Serve && err == nil; n++ {
		err = withEnd(a, func(c *cm.Connector, pair *qp.QueuePair) error {
			if err := listener.GetConnectionRequest(ctx, c); err != nil {
				return err
			}
			return c.Accept(ctx, pair, cm.Params{})
		})
	}
	return err
}

func first[T any](value T, _ error) T { return value }

func withEnd(a *adapter.Adapter, use func(*cm.Connector, *qp.QueuePair) error) error {
	queue, err := a.CreateCompletionQueue(cq.Config{})
	if err != nil {
		return err
	}
	defer queue.Close()
	pair, err := a.CreateQueuePair(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue})
	if err != nil {
		return err
	}
	defer pair.Close()
	connector, err := a.CreateConnector()
	if err != nil {
		return err
	}
	defer connector.Close()
	return use(connector, pair)
}

type player struct {
	t      *testing.T
	output *bufio.Reader
}

func startRole(t *testing.T, attributes *syscall.SysProcAttr, r role) player {
	t.Helper()
	encoded, err := json.Marshal(r)
	must(t, err)
	command := exec.Command("/proc/self/exe")
	command.SysProcAttr, command.Env, command.Stderr = attributes, append(os.Environ(), roleVariable+"="+string(encoded)), os.Stderr
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill() // It may have ended already.
		_ = command.Wait()
	})
	return player{t, bufio.NewReader(output)}
}

func (p player) hear() string {
	p.t.Helper()
	line, err := p.output.ReadString('\n')
	must(p.t, err)
	return strings.TrimSpace(line)
}
