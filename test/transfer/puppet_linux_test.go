package transfer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/test/internal/cables"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

// puppetVariable marks a puppet, and names its provider or is empty.
const puppetVariable = "TRANSFER_PUPPET"

// poison fills memory that nobody may touch. No data has it.
const poison = 0xEE

// A puppet is an engine in another process, which can be stopped and killed. It takes orders on its input.
type puppet struct {
	command *exec.Cmd
	mu      sync.Mutex
	orders  io.Writer
	answers *bufio.Scanner
}

func startPuppet(t *testing.T, provider string, isIsolated bool) *puppet {
	p := &puppet{command: exec.Command("/proc/self/exe")}
	if p.command.SysProcAttr = (&syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}); isIsolated {
		cables.Isolate(p.command)
	}
	p.command.Env, p.command.Stderr = append(p.command.Environ(), puppetVariable+"="+provider, "GORACE=halt_on_error=1"), os.Stderr
	answers, err := p.command.StdoutPipe()
	must(t, err)
	p.orders, err = p.command.StdinPipe()
	must(t, err)
	must(t, p.command.Start())
	p.answers = bufio.NewScanner(answers)
	t.Cleanup(p.kill)
	return p
}

func (p *puppet) kill() {
	_ = p.command.Process.Kill() // It may be dead already.
	_ = p.command.Wait()
}

// stop returns once all of the puppet's threads stand still.
func (p *puppet) stop(t *testing.T) {
	must(t, p.command.Process.Signal(syscall.SIGSTOP))
	fixture.Eventually(t, func() error {
		return unix.Waitid(unix.P_PID, p.command.Process.Pid, new(unix.Siginfo), unix.WSTOPPED, nil)
	})
}

func (p *puppet) resume(t *testing.T) { must(t, p.command.Process.Signal(syscall.SIGCONT)) }

func (p *puppet) try(order ...any) (answer string, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, err := fmt.Fprintln(p.orders, order...); err != nil || !p.answers.Scan() {
		return "", fmt.Errorf("%v: the puppet has ended", order)
	}
	answer, isOK := strings.CutPrefix(p.answers.Text(), "ok ")
	if !isOK {
		return "", fmt.Errorf("%v: %s", order, answer)
	}
	return answer, nil
}

func (p *puppet) do(t *testing.T, order ...any) string {
	t.Helper()
	answer, err := p.try(order...)
	must(t, err)
	return answer
}

func sumOf(data []byte) string { return strconv.Itoa(int(crc32.ChecksumIEEE(data))) }

// snapshot is for an order that follows a Write, of which the race detector cannot know.
//
//go:norace
func snapshot(memory []byte) []byte {
	data := make([]byte, len(memory))
	for i := range memory { //nolint:staticcheck // copy would report to the detector
		data[i] = memory[i]
	}
	return data
}

// numbered returns the message with a number, which is of at least 4 bytes.
func numbered(number, size int) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(number)), fixture.Pattern(number, size-4)...)
}

// A stage is the puppet's own side.
type stage struct {
	engine   *transfer.Engine
	segments map[string]*transfer.Segment
	memories map[string][]byte
	closed   [][]byte

	mu       sync.Mutex
	received map[int]bool
	fault    error
}

func playPuppet() (err error) {
	s := &stage{segments: map[string]*transfer.Segment{}, memories: map[string][]byte{}, received: map[int]bool{}}
	if s.engine, err = transfer.New(configOf(fixture.Target{Provider: os.Getenv(puppetVariable)})); err != nil {
		return err
	}
	go s.checkMessages()
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		if answer, err := s.obey(strings.Fields(orders.Text())); err != nil {
			fmt.Printf("%q\n", err)
		} else {
			fmt.Println("ok", answer)
		}
	}
	return s.engine.Close()
}

func (s *stage) checkMessages() {
	for last := -1; ; {
		message, err := s.engine.Receive(context.Background())
		if err != nil {
			return
		}
		number := int(binary.BigEndian.Uint32(message.Data))
		s.mu.Lock()
		if number <= last || !bytes.Equal(message.Data, numbered(number, len(message.Data))) {
			s.fault = fmt.Errorf("message %d follows %d, or is damaged", number, last)
		}
		s.received[number], last = true, number
		s.mu.Unlock()
	}
}

func (s *stage) obey(words []string) (answer any, err error) {
	number := func(i int) int {
		n, _ := strconv.Atoi(words[i])
		return n
	}
	switch words[0] {
	case "listen":
		return s.engine.Listen(words[1])
	case "expose": // NAME SIZE heap|alloc
		memory := make([]byte, number(2))
		if words[3] == "alloc" {
			if memory, err = mr.Alloc(len(memory)); err != nil {
				return nil, err
			}
		}
		s.memories[words[1]] = memory
		s.segments[words[1]], err = s.engine.Expose(words[1], memory, transfer.ReadWrite)
		return "", err
	case "close": // NAME
		memory := s.memories[words[1]]
		err = s.segments[words[1]].Close()
		copy(memory, bytes.Repeat([]byte{poison}, len(memory)))
		s.closed = append(s.closed, memory)
		return "", err
	case "protect": // NAME
		return "", unix.Mprotect(s.memories[words[1]], unix.PROT_NONE)
	case "sum": // NAME OFFSET SIZE
		return sumOf(snapshot(s.memories[words[1]][number(2):][:number(3)])), nil
	case "audit": // the numbers of the messages that must come
		for _, memory := range s.closed {
			if bytes.Count(memory, []byte{poison}) != len(memory) {
				return nil, errors.New("a closed segment was written to")
			}
		}
		for i := 1; i < len(words) && err == nil; i++ {
			err = s.awaitMessage(number(i))
		}
		return "", err
	}
	return nil, errors.New("no such order")
}

func (s *stage) awaitMessage(number int) error {
	for start := time.Now(); time.Since(start) < fixture.Patience; time.Sleep(time.Millisecond) {
		s.mu.Lock()
		isThere, fault := s.received[number], s.fault
		s.mu.Unlock()
		if isThere || fault != nil {
			return fault
		}
	}
	return fmt.Errorf("message %d is lost", number)
}
