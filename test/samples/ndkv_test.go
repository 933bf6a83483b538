package samples

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// onEachStore runs a test against a new server on each target that has atomics. On any
// other, the server must say so.
func onEachStore(t *testing.T, test func(t *testing.T, on target, address string)) {
	onEachTarget(t, func(t *testing.T, on target) {
		server := on.server(t, "ndkv")
		if fixture.Open(t, fixture.Target{Provider: on.provider, Address: on.ip}).Info.AdapterFlags&nd.AdapterAtomics == 0 {
			server.fails("AdapterAtomics.*ND_NOT_SUPPORTED")
			return
		}
		test(t, on, server.address())
	})
}

// script runs a client on a fixed input.
func (on target) script(t *testing.T, line, address, input string) *process {
	t.Helper()
	return start(t, on.line(line)+" -c "+address, func(command *exec.Cmd) { command.Stdin = strings.NewReader(input) })
}

// converse starts a client, and returns a function that has it execute one command.
func (on target) converse(t *testing.T, address string) (ask func(command string) (string, error)) {
	t.Helper()
	answers, theirs, err := os.Pipe()
	fixture.Must(t, err)
	defer theirs.Close()
	t.Cleanup(func() { answers.Close() })
	var commands io.Writer
	start(t, on.line("ndkv")+" -c "+address, func(command *exec.Cmd) {
		command.Stdout = theirs
		commands, err = command.StdinPipe()
		fixture.Must(t, err)
	})
	lines := bufio.NewReader(answers)
	return func(command string) (string, error) {
		fmt.Fprintln(commands, command)
		answer, err := lines.ReadString('\n')
		return strings.TrimSpace(answer), err
	}
}

// A kvCommand is a put, or without a value a get.
type kvCommand struct{ key, value string }

// kvModel has a register for each key, whose state is what a get prints.
var kvModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[string][]porcupine.Operation{}
		for _, operation := range history {
			key := operation.Input.(kvCommand).key
			byKey[key] = append(byKey[key], operation)
		}
		for _, part := range byKey {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return "not found" },
	Step: func(state, input, output any) (bool, any) {
		if value := input.(kvCommand).value; value != "" {
			return output == "ok", strconv.Quote(value)
		}
		return output == state, state
	},
}

func TestKeyValueHistoryOfSeveralProcessesIsLinearizable(t *testing.T) {
	onEachStore(t, func(t *testing.T, on target, address string) {
		const clients = 4
		commands := 150
		if on.provider == "ibv" {
			commands = 25
		}
		keys := []string{"k18", "k104", "other"} // The first two want the same slot.
		var clock atomic.Int64
		var ready, finished sync.WaitGroup
		histories := make([][]porcupine.Operation, clients)
		ready.Add(clients)
		for id := range clients {
			ask, random := on.converse(t, address), rand.New(rand.NewPCG(uint64(id), 0))
			finished.Go(func() {
				_, err := ask("get started")
				ready.Done()
				ready.Wait()
				for i := 0; i < commands && err == nil; i++ {
					input, verb := kvCommand{key: keys[random.IntN(len(keys))]}, "get "
					if random.IntN(2) == 0 { // A value spans several cache lines, so that it can tear.
						input.value, verb = strings.Repeat(fmt.Sprintf("<%d.%03d>", id, i), 1+random.IntN(60)), "put "
					}
					operation := porcupine.Operation{ClientId: id, Input: input, Call: clock.Add(1)}
					operation.Output, err = ask(verb + input.key + " " + input.value)
					operation.Return = clock.Add(1)
					histories[id] = append(histories[id], operation)
				}
				if err != nil {
					t.Errorf("client %d: %v", id, err)
				}
			})
		}
		finished.Wait()
		history := slices.Concat(histories...)
		fixture.Equal(t, "the check", porcupine.CheckOperationsTimeout(kvModel, history, patience), porcupine.Ok)

		// The check can fail: no get that follows all the puts can miss the key.
		late := porcupine.Operation{Input: kvCommand{key: keys[0]}, Output: "not found", Call: clock.Add(1), Return: clock.Add(1)}
		fixture.Equal(t, "the check of a wrong history", porcupine.CheckOperationsTimeout(kvModel, append(history, late), patience), porcupine.Illegal)
	})
}

func TestKeyValueLockOfAKilledClientIsTakenOver(t *testing.T) {
	onEachStore(t, func(t *testing.T, on target, address string) {
		watcher, ask := on.script(t, "ndkv", address, "watch"), on.converse(t, address)
		expect := func(command, want string) {
			t.Helper()
			answer, err := ask(command)
			fixture.Must(t, err)
			fixture.Equal(t, command, answer, want)
		}
		expect("put key old", "ok")
		watcher.await(`"key" = "old"`)
		holder := on.script(t, "ndkv --hold 600", address, "put key lost")
		holder.await("Holding the lock")
		expect("get key", `"old"`)
		expect("put other free", "ok")

		fixture.Must(t, holder.command.Process.Kill())
		holder.status()
		expect("get key", `"old"`)
		expect("put key new", "ok")
		expect("get key", `"new"`)
		watcher.await(`"key" = "new"`)
		fixture.Equal(t, "what the watcher saw of the dead client", strings.Contains(watcher.stdout.String(), "lost"), false)
	})
}

// onOneStore runs a test that no provider matters to, on the fastest.
func onOneStore(t *testing.T, test func(t *testing.T, on target, address string)) {
	on := iwarp
	if runtime.GOOS == "linux" {
		on.provider = "shm"
	}
	t.Run(on.provider, func(t *testing.T) { test(t, on, on.server(t, "ndkv").address()) })
}

func TestKeyValuePutWaitsForALivingHolder(t *testing.T) {
	onOneStore(t, func(t *testing.T, on target, address string) {
		ask := on.converse(t, address)
		holder := on.script(t, "ndkv --hold 1", address, "put key first")
		holder.await("Holding the lock")
		for _, step := range [][2]string{{"put key second", "ok"}, {"get key", `"second"`}} {
			answer, err := ask(step[0])
			fixture.Must(t, err)
			fixture.Equal(t, step[0], answer, step[1])
		}
		fixture.Equal(t, "the holder's output", holder.succeeds(), "ok\n")
	})
}

func TestKeyValueInput(t *testing.T) {
	onOneStore(t, func(t *testing.T, on target, address string) {
		typed := on.script(t, "ndkv", address, "\uFEFFPUT\tk  two  words\x1b \r\n\r\n Get k\r\nget K")
		fixture.Equal(t, "the output", typed.succeeds(), "ok\n\"two  words\\x1b\"\nnot found\n")
		on.script(t, "ndkv", address, "get k\ndelete k").fails(`line 2: want put KEY VALUE.*"delete k"`)
		on.script(t, "ndkv", address, "put k "+strings.Repeat("v", 500)).fails("501 bytes, above the limit of 500")
		on.client(t, "ndpingpong", address).fails("ND_CONNECTION_REFUSED")

		var fill strings.Builder
		for i := range 1024 {
			fmt.Fprintf(&fill, "put key%d v\n", i)
		}
		on.script(t, "ndkv", address, fill.String()).fails("line 1024: the store is full")
		on.client(t, "ndkv", on.server(t, "ndping").address()).fails("the client is not ndping; check the address")
	})
}
