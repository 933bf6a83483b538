package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// adderVariable holds the orders of a process that adds to the counter.
const adderVariable = "CONFORMANCE_ADDER"

type adderOrders struct {
	Target  fixture.Target
	Server  netip.AddrPort
	Address uint64
	Token   uint32
	Count   int
	File    string // gets the values that it has drawn
}

var adderTerms = cm.Params{InboundReadLimit: 16, OutboundReadLimit: 16}

func TestFourProcessesDrawEveryValueOnce(t *testing.T) {
	if encoded := os.Getenv(adderVariable); encoded != "" {
		var orders adderOrders
		must(t, json.Unmarshal([]byte(encoded), &orders))
		add(t, orders)
		return
	}
	program, err := os.Executable()
	must(t, err)
	if errors.Is(exec.CommandContext(fixture.Context(t), program, "-test.list=^$").Run(), syscall.ENOEXEC) {
		testenv.Skip(t, "exec-self") // as under an emulator that the kernel does not know of
	}
	eachMemory(t, func(t *testing.T, target fixture.Target, zeros memoryKind) {
		if target.CRC || target.Address.Is6() {
			return // one mode of each provider is enough
		}
		const processes = 4
		count, node := rounds(target, 100_000, 500), fixture.Open(t, target)
		if cpu.Race {
			count /= 10
		}
		counter, listener := zeros(node, word, nd.MRAllowRemoteAtomic), node.Listen(processes)
		var draws []func() []byte
		for range processes {
			draws = append(draws, startAdder(t, program, adderOrders{
				target, listener.Address, counter.At(0), uint32(counter.Token()), count, fixture.TempFile(t),
			}))
		}
		var ends []*fixture.End
		for range processes {
			end := node.NewEnd(qp.Config{})
			must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
			must(t, end.Connector.Accept(fixture.Context(t), end.QueuePair, adderTerms))
			ends = append(ends, end)
		}
		for _, end := range ends {
			must(t, end.Send("start", nil, nd.OpSilentSuccess))
		}

		seen := make([]bool, processes*count)
		for _, await := range draws {
			drawn, previous := fixture.Buffer{Bytes: await()}, -1
			fixture.Equal(t, "the bytes of a process's values", len(drawn.Bytes), count*word)
			for i := range count {
				value := int(drawn.Old(i * word))
				if value <= previous || value >= len(seen) || seen[value] {
					t.Fatalf("a process drew %d after %d: out of order, out of range, or for the second time", value, previous)
				}
				seen[value], previous = true, value
			}
		}
		fixture.Equal(t, "the counter", counter.Load(0), uint64(len(seen)))
	})
}

// startAdder runs the test again in another process, and returns what waits for its values.
func startAdder(t *testing.T, program string, orders adderOrders) (await func() []byte) {
	encoded, err := json.Marshal(orders)
	must(t, err)
	command := exec.CommandContext(fixture.Context(t), program, "-test.run=^TestFourProcessesDrawEveryValueOnce$")
	command.Env = append(os.Environ(), adderVariable+"="+string(encoded))
	wait := fixture.Go(t, func() error {
		if printed, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("a process that adds: %w\n%s", err, printed)
		}
		return nil
	})
	return func() []byte {
		must(t, wait())
		drawn, err := os.ReadFile(orders.File)
		must(t, err)
		return drawn
	}
}

func add(t *testing.T, orders adderOrders) {
	end, ctx := fixture.Open(t, orders.Target).NewEnd(qp.Config{}), fixture.Context(t)
	drawn := end.Zeros(orders.Count * word)
	must(t, end.Receive("start", nil))
	must(t, end.Connector.Connect(ctx, end.QueuePair, orders.Server, adderTerms))
	must(t, end.Connector.CompleteConnect(ctx))
	end.Expect(received("start", 0))
	var results [32]nd.Result
	for posted, completed := 0, 0; completed < orders.Count; {
		for ; posted < min(completed+len(results), orders.Count); posted++ {
			must(t, end.FetchAndAdd(nil, drawn.SGEs(posted*word, (posted+1)*word), orders.Address, nd.RemoteToken(orders.Token), 1, 0))
		}
		n, err := end.InitiatorCQ.Wait(ctx, results[:])
		must(t, err)
		for _, result := range results[:n] {
			must(t, result.Err())
		}
		completed += n
	}
	must(t, os.WriteFile(orders.File, drawn.Bytes, 0o600))
}
