package faults

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/test/internal/traffic"
)

// puppetVariable holds the target of a process that is a puppet.
const puppetVariable = "FAULTS_PUPPET"

// The orders that a puppet takes, a line each, some with an address after them.
const (
	orderServe      = "serve"       // answers traffic; says where
	orderDrive      = "drive"       // drives traffic for as long as it can; says when it is connected
	orderVisit      = "visit"       // connects, drives some rounds and disconnects; says the status
	orderSink       = "sink"        // says where it takes a stream; then how many messages it got
	orderSource     = "source"      // sends a stream, disconnects, and exits on the spot
	orderSitOnCall  = "sit-on-call" // says where it listens; then that it holds a request
	orderHalfCall   = "half-call"   // connects, and says so, but never completes
	orderCollect    = "collect"     // keeps the garbage collector running
	orderTakeSignal = "take-signals"
	orderTally      = "tally" // says how many signals and collections it has had
)

// rainSignals are those that a puppet survives once it takes signals.
var rainSignals = []syscall.Signal{syscall.SIGUSR1, syscall.SIGALRM, syscall.SIGURG, syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGCONT}

// stage is a puppet's fixture.T. The end of the process cleans up.
type stage struct{}

func (stage) Helper()                             {}
func (stage) Cleanup(func())                      {}
func (s stage) Errorf(format string, args ...any) { s.Fatalf(format, args...) }
func (stage) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "puppet: "+format+"\n", args...)
	os.Exit(1)
}

type actor struct {
	*fixture.Node
	t       stage
	visits  int
	signals atomic.Int64
}

// perform carries out orders until they end.
func perform(encodedTarget string) {
	var a actor
	var target fixture.Target
	fixture.Must(a.t, json.Unmarshal([]byte(encodedTarget), &target))
	a.Node = open(a.t, target)
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		order, argument, _ := strings.Cut(orders.Text(), " ")
		address, _ := netip.ParseAddrPort(argument) // not every order has one
		a.obey(order, address)
	}
}

func (a *actor) obey(order string, address netip.AddrPort) {
	switch order {
	case orderServe:
		listener := a.Listen(0)
		go traffic.ServeAll(a.Adapter, listener.Listener, a.exitOnFinding)
		fmt.Println(listener.Address)
	case orderDrive:
		conn, err := traffic.Dial(fixture.Context(a.t), a.Adapter, address, traffic.Style{Alloc: true})
		fixture.Must(a.t, err)
		go func() { a.exitOnFinding(conn.Drive(context.Background(), forever)) }()
		fmt.Println("connected")
	case orderVisit:
		a.visits++
		err := visit(fixture.Context(a.t), a.Node, address, traffic.StyleOf(a.visits))
		a.exitOnFinding(err)
		fmt.Println(uint32(nd.StatusOf(err)), err)
	case orderSink:
		sink := newSink(a.t, a.Node)
		fmt.Println(sink.listener.Address)
		sink.accept()
		fmt.Println(sink.drain())
	case orderSource:
		source := dialSource(a.t, a.Node, address)
		source.post()
		fixture.Equal(a.t, "Sends that succeeded", source.results(), streamLength)
		fixture.Must(a.t, source.Connector.Disconnect(fixture.Context(a.t)))
		os.Exit(0)
	case orderSitOnCall:
		listener := a.Listen(0)
		fmt.Println(listener.Address)
		fixture.Must(a.t, listener.GetConnectionRequest(fixture.Context(a.t), a.NewConnector()))
		fmt.Println("called")
	case orderHalfCall:
		end := a.NewEnd(qp.Config{})
		fixture.Must(a.t, end.Connector.Connect(fixture.Context(a.t), end.QueuePair, address, fixture.Reads))
		fmt.Println("answered")
	case orderCollect:
		debug.SetGCPercent(1)
		go collectForEver()
	case orderTakeSignal:
		a.takeSignals()
		fmt.Println("taking")
	case orderTally:
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		fmt.Println(a.signals.Load(), stats.NumGC)
	default:
		a.t.Fatalf("unknown order %q", order)
	}
}

func (a *actor) exitOnFinding(err error) {
	if nd.StatusOf(err) == nd.Unsuccessful {
		a.t.Fatalf("%v", err)
	}
}

var garbage [][]byte

// collectForEver also reuses what is freed, so that a pointer kept from the
// collector's sight would find other bytes.
func collectForEver() {
	for {
		garbage = nil
		for size := 8; size <= 1<<16; size *= 2 {
			garbage = append(garbage, fixture.Pattern(size, size))
		}
		runtime.GC()
	}
}

func (a *actor) takeSignals() {
	arrivals := make(chan os.Signal, 64)
	for _, s := range rainSignals {
		signal.Notify(arrivals, s)
	}
	go func() {
		for s := range arrivals {
			if s == syscall.SIGUSR1 { // which only the test sends
				a.signals.Add(1)
			}
		}
	}()
}
