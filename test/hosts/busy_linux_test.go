package hosts

import (
	"errors"
	"net/netip"
	"os"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func eachProvider(t *testing.T, test func(*testing.T, fixture.Target)) {
	for _, target := range fixture.Targets() {
		if !target.Strict && !target.CRC && target.Address.Is4() {
			t.Run(target.Name, func(t *testing.T) { test(t, target) })
		}
	}
}

// smallEnds returns ends that cost little.
func smallEnds(node *fixture.Node, count int) (ends []*fixture.End) {
	queue := node.NewCQ(2 * count)
	for range count {
		ends = append(ends, node.NewEnd(qp.Config{ReceiveCQ: queue, InitiatorCQ: queue, ReceiveQueueDepth: 1, InitiatorQueueDepth: 1}))
	}
	return ends
}

// startClients has count clients connect at once. The function that it returns waits for them.
func startClients(t *testing.T, node *fixture.Node, to netip.AddrPort, count int) (wait func()) {
	ctx, outcomes := fixture.Context(t), make(chan error, count)
	for _, end := range smallEnds(node, count) {
		go func() {
			err := end.Connector.Connect(ctx, end.QueuePair, to, cm.Params{})
			if err == nil {
				err = end.Connector.CompleteConnect(ctx)
			}
			if err != nil {
				t.Errorf("a client was lost: %v", err)
				_ = node.Adapter.Close()
			}
			outcomes <- err
		}()
	}
	return func() {
		for range count {
			<-outcomes
		}
	}
}

func TestSimultaneousClientsAreAllServed(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		count := 2000
		if target.IsDevice() {
			count = 100
		}
		node := fixture.Open(t, target)
		listener, ends := node.Listen(0), smallEnds(node, count)
		defer startClients(t, fixture.Open(t, target), listener.Address, count)()
		var accepts []*nd.Overlapped
		for _, end := range ends {
			must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
			accepts = append(accepts, end.StartAccept(cm.Params{}))
		}
		for _, accept := range accepts {
			must(t, fixture.Outcome(t, accept))
		}
	})
}

// The server has far fewer descriptors than clients, and the kernel's queue is short.
func TestClientsWaitForAServerThatServesOneAtATime(t *testing.T) {
	if !isolate(t) {
		return
	}
	const count = 1000
	for provider, queue := range map[string]string{"shm": "16", "iwarp": "4096"} { // TCP takes seconds to try again.
		t.Run(provider, func(t *testing.T) {
			must(t, os.WriteFile("/proc/sys/net/core/somaxconn", []byte(queue), 0))
			server := startRole(t, nil, role{Provider: provider, Serve: count, Descriptors: 400})
			startClients(t, open(t, provider, "127.0.0.1"), netip.MustParseAddrPort(server.hear()), count)()
		})
	}
}

// withoutDescriptors runs work while the process can open no more.
func withoutDescriptors(t *testing.T, work func()) {
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1, Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	work()
}

func TestServerWithoutDescriptorsDoesNotAnswer(t *testing.T) {
	for _, provider := range softProviders {
		t.Run(provider, func(t *testing.T) {
			fixture.CheckLeaks(t)
			client, server := fixture.Ends(t, fixture.Target{Provider: provider, Address: addr("127.0.0.1")}, qp.Config{})
			connect := fixture.Request(client, server, server.Listen(0), cm.Params{})
			withoutDescriptors(t, func() {
				err := server.Connector.Accept(fixture.Context(t), server.QueuePair, cm.Params{})
				want(t, err, nd.InsufficientResources, "ulimit -n")
				if !errors.Is(err, syscall.EMFILE) {
					t.Errorf("%v does not match EMFILE", err)
				}
			})
			fixture.Finish(client, server, connect, cm.Params{})
			fixture.Ping(client, server)
		})
	}
}
