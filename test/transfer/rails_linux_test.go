package transfer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/cables"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

const up, down = transfer.RailUp, transfer.RailDown

var lastCable atomic.Uint32

// A farHost is a puppet in another network namespace, which listens on a wildcard.
type farHost struct {
	*puppet
	cables []*cables.Cable
	port   uint16
}

const farSize = 2 * mib

func newFarHost(t *testing.T, cableCount int) *farHost {
	if !cables.IsIsolated() {
		testenv.Skip(t, "netns")
	}
	testenv.NeedProgram(t, "nsenter")
	h := &farHost{puppet: startPuppet(t, "", true)}
	for range cableCount {
		h.lay(t)
	}
	h.do(t, "expose pool", farSize, "heap")
	h.port = netip.MustParseAddrPort(h.do(t, "listen :0")).Port()
	return h
}

func (h *farHost) lay(t *testing.T) {
	cable, err := cables.Lay(byte(lastCable.Add(1)), h.command.Process.Pid)
	must(t, err)
	h.cables = append(h.cables, cable)
}

func (h *farHost) address(cable int) string {
	return netip.AddrPortFrom(h.cables[cable].Far, h.port).String()
}

// keepBusy makes calls of every kind, none of which may fail, until the function that it returns is called.
func keepBusy(t *testing.T, peer *transfer.Peer, remote *transfer.Remote, send func(number int) error) (finish func()) {
	var isOver atomic.Bool
	result := fixture.Go(t, func() error {
		size := int(remote.Size())
		for round, back := 0, make([]byte, size); round == 0 || !isOver.Load(); round++ {
			data, ctx := fixture.Pattern(round, size), fixture.Context(t)
			_, err := peer.Open(ctx, "pool")
			err = errors.Join(err, remote.Write(ctx, transfer.Block{Buffer: data}), send(round), remote.Read(ctx, transfer.Block{Buffer: back}))
			if err != nil || !slices.Equal(back, data) {
				return fmt.Errorf("round %d: the data is wrong, or: %w", round, err)
			}
			time.Sleep(50 * time.Millisecond)
		}
		return nil
	})
	return func() {
		isOver.Store(true)
		must(t, result())
	}
}

func TestRailIsLeftAndTakenBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name         string
		cable        int
		fail, repair func(*cables.Cable) error
	}{
		{"dialled rail is silent", 0, (*cables.Cable).Silence, (*cables.Cable).Restore},
		{"learnt rail is silent", 1, (*cables.Cable).Silence, (*cables.Cable).Restore},
		{"dialled rail is pulled", 0, (*cables.Cable).Pull, (*cables.Cable).Plug},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			h := newFarHost(t, 2)
			peer := dial(t, newEngine(t, transfer.Config{}), h.address(0))
			remote := open(t, peer, "pool")
			awaitRails(t, peer, up, up)
			sent := []any{"audit"}
			finish := keepBusy(t, peer, remote, func(number int) error {
				sent = append(sent, number)
				return peer.Send(fixture.Context(t), numbered(number, 50*kib))
			})
			must(t, c.fail(h.cables[c.cable]))
			states := []transfer.RailState{up, up}
			states[c.cable] = down
			awaitRails(t, peer, states...)
			finish()
			h.do(t, sent...)

			must(t, c.repair(h.cables[c.cable]))
			awaitRails(t, peer, up, up)
			writeOnEveryRail(t, peer, remote, fixture.Pattern(1, farSize))
			fixture.Equal(t, "the segment", h.do(t, "sum pool 0", farSize), sumOf(fixture.Pattern(1, farSize)))
		})
	}
}

func TestCallsWaitForARail(t *testing.T) {
	t.Parallel()
	h := newFarHost(t, 1)
	peer := dial(t, newEngine(t, transfer.Config{}), h.address(0))
	remote, data := open(t, peer, "pool"), fixture.Pattern(1, farSize)
	hasty := open(t, dial(t, newEngine(t, transfer.Config{OutageLimit: time.Millisecond}), h.address(0)), "pool")
	must(t, h.cables[0].Silence())
	patient := fixture.Go(t, func() error { return remote.Write(fixture.Context(t), transfer.Block{Buffer: data}) })
	wantIs(t, remote.Read(within(t, 50*time.Millisecond), transfer.Block{Buffer: make([]byte, mib)}), context.DeadlineExceeded)
	want(t, hasty.Read(fixture.Context(t), transfer.Block{Buffer: make([]byte, 1)}), nd.HostUnreachable, "OutageLimit", "silent")
	must(t, h.cables[0].Restore())
	must(t, patient())
	fixture.Equal(t, "the segment", h.do(t, "sum pool 0", farSize), sumOf(data))
}

func TestRailsCarryByTheirSpeed(t *testing.T) {
	t.Parallel()
	h := newFarHost(t, 2)
	must(t, errors.Join(h.cables[0].Shape(8), h.cables[1].Shape(64)))
	peer := dial(t, newEngine(t, transfer.Config{}), h.address(0))
	awaitRails(t, peer, up, up)
	var blocks []transfer.Block
	for range 4 {
		blocks = append(blocks, transfer.Block{Buffer: make([]byte, farSize)})
	}
	remote, ctx := open(t, peer, "pool"), fixture.Context(t)
	for {
		before := peer.Stats().Rails
		must(t, remote.Read(ctx, blocks...))
		rails := peer.Stats().Rails
		if rails[0].Retries+rails[1].Retries > before[0].Retries+before[1].Retries {
			awaitRails(t, peer, up, up) // A pause of the puppet has failed a rail, so this call shows nothing.
			continue
		}
		if slow, fast := rails[0].BytesRead-before[0].BytesRead, rails[1].BytesRead-before[1].BytesRead; slow == 0 || fast < 2*slow {
			t.Fatalf("the rails carried %d and %d bytes of one call, although the second is 8 times as fast", slow, fast)
		}
		return
	}
}

// On this rail no batch finishes within the time that a call which has ended may wait for it.
func TestHastyCallsStarveNoOthersOnASlowRail(t *testing.T) {
	t.Parallel()
	h := newFarHost(t, 1)
	must(t, h.cables[0].Shape(8))
	peer := dial(t, newEngine(t, transfer.Config{}), h.address(0))
	remote, data := open(t, peer, "pool"), fixture.Pattern(1, 300*kib)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	hasty := fixture.Go(t, func() error {
		for buffer := fixture.Pattern(2, 64*kib); ctx.Err() == nil; {
			limited, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
			err := remote.Write(limited, transfer.Block{Offset: mib, Buffer: buffer})
			if cancel(); err != nil && !errors.Is(err, limited.Err()) {
				return err
			}
		}
		return nil
	})
	write(t, remote, 0, data)
	stop()
	must(t, hasty())
	write(t, remote, mib, make([]byte, 64*kib))
	fixture.Equal(t, "the patient Write", h.do(t, "sum pool 0", len(data)), sumOf(data))
	fixture.Equal(t, "the last Write", h.do(t, "sum pool", mib, 64*kib), sumOf(make([]byte, 64*kib)))
	t.Logf("%+v", peer.Stats())
}

func TestWhichAddressesBecomeRails(t *testing.T) {
	t.Parallel()
	h := newFarHost(t, 1)
	// Both hosts have this address, as both have a bridge for containers. Nothing leads to the second.
	shared := netip.AddrFrom4([4]byte{10, 78, h.cables[0].Far.As4()[2], 1})
	for _, isFar := range []bool{false, true} {
		must(t, h.cables[0].Run(isFar, "ip address add "+shared.String()+"/32 dev lo"))
	}
	must(t, h.cables[0].Run(true, "ip address add 10.79.0.1/32 dev DEV"))
	stranger := newEngine(t, transfer.Config{})
	expose(t, stranger, "pool", make([]byte, farSize), transfer.ReadWrite)
	listen(t, stranger, netip.AddrPortFrom(shared, h.port).String())

	peer := dial(t, newEngine(t, transfer.Config{}), h.address(0))
	confined := dial(t, newEngine(t, transfer.Config{LocalAddresses: []netip.Addr{h.cables[0].Near}}), h.address(0))
	h.lay(t)
	awaitRails(t, peer, up, up)
	for peer, phrases := range map[*transfer.Peer][]string{peer: {"leads to another engine", "10.79.0.1"}, confined: {h.cables[1].Near.String() + ", which is not among"}} {
		fixture.Eventually(t, func() error {
			unreached := fmt.Sprint(peer.Stats().Unreached)
			if slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(unreached, phrase) }) {
				return fmt.Errorf("the unreached addresses are %s, want %q", unreached, phrases)
			}
			return nil
		})
	}
	awaitRails(t, confined, up)

	// The stranger does not pass for the peer after a restart, either.
	remote := open(t, peer, "pool")
	h.kill()
	awaitRails(t, peer, down, down)
	wantIs(t, remote.Read(within(t, 1200*time.Millisecond)), context.DeadlineExceeded)
}

func TestWildcardOnLoopbackHasOneRail(t *testing.T) {
	t.Parallel()
	newFarHost(t, 1) // which gives this host another address
	server := newEngine(t, transfer.Config{})
	port := netip.MustParseAddrPort(listen(t, server, "0.0.0.0:0")).Port()
	peer := dial(t, newEngine(t, transfer.Config{}), fmt.Sprint("localhost:", port))
	if stats := peer.Stats(); len(stats.Rails) != 1 || stats.Rails[0].Provider != "shm" || stats.Unreached != nil {
		t.Fatalf("the rails are %+v, want one on shm", stats)
	}
}

func shell(t *testing.T, script string, args ...any) {
	t.Helper()
	if output, err := exec.Command("sh", "-ec", fmt.Sprintf(script, args...)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestDeviceWildcard(t *testing.T) {
	testenv.NeedPeer(t)
	devices, memory := testenv.NeedDevices(t), make([]byte, 512*kib)
	server := newEngine(t, transfer.Config{LocalAddresses: devices})
	expose(t, server, "pool", memory, transfer.ReadWrite)
	port := netip.MustParseAddrPort(listen(t, server, ":0")).Port()
	peer := dial(t, newEngine(t, transfer.Config{}), netip.AddrPortFrom(devices[0], port).String())
	awaitRails(t, peer, slices.Repeat([]transfer.RailState{up}, len(devices))...)
	writeOnEveryRail(t, peer, open(t, peer, "pool"), fixture.Pattern(1, len(memory)))
	fixture.SameBytes(t, "the segment", memory, fixture.Pattern(1, len(memory)))
	for _, rail := range peer.Stats().Rails {
		fixture.Equal(t, "a rail's provider", rail.Provider, "ibv")
	}
}

// acceptPackets says whether a cable within this host carries anything. It drops on arrival, because
// rxe does not connect again once a queueing discipline has refused its packets.
func acceptPackets(t *testing.T, cable int, value string) {
	for _, end := range []string{"near", "far"} {
		must(t, os.WriteFile(fmt.Sprintf("/proc/sys/net/ipv4/conf/%s%d/accept_local", end, cable), []byte(value), 0))
	}
}

// Each of two cables has a Soft-RoCE device at either end.
func TestDeviceRails(t *testing.T) {
	testenv.NeedPeer(t)
	testenv.NeedDevices(t)
	for n := range 2 {
		shell(t, "ip link add near%d type veth peer name far%[1]d", n)
		t.Cleanup(func() { shell(t, "ip link delete near%d", n) })
		for i, end := range []string{"near", "far"} {
			shell(t, "ip address add 10.77.%d.%d/24 dev %s; ip link set %[3]s up; rdma link add %[3]s type rxe netdev %[3]s", n, i+1, fmt.Sprint(end, n))
		}
		acceptPackets(t, n, "1")
	}
	server, data := newEngine(t, transfer.Config{}), fixture.Pattern(1, 256*kib)
	expose(t, server, "pool", make([]byte, len(data)), transfer.ReadWrite)
	listen(t, server, "10.77.1.2:0")
	client := newEngine(t, transfer.Config{LocalAddresses: []netip.Addr{netip.MustParseAddr("10.77.0.1"), netip.MustParseAddr("10.77.1.1")}})
	peer := dial(t, client, listen(t, server, "10.77.0.2:0"))
	awaitRails(t, peer, up, up)
	remote := open(t, peer, "pool")
	writeOnEveryRail(t, peer, remote, data)
	echo := func(number int) error {
		if err := peer.Send(fixture.Context(t), numbered(number, 100)); err != nil {
			return err
		}
		message, err := server.Receive(fixture.Context(t))
		if err == nil && !slices.Equal(message.Data, numbered(number, 100)) {
			err = errors.New("a message is out of turn")
		}
		return err
	}

	after := func(event string, states ...transfer.RailState) {
		start := time.Now()
		awaitRails(t, peer, states...)
		t.Logf("%s: %v after %v", event, states, time.Since(start))
	}

	finish := keepBusy(t, peer, remote, echo)
	acceptPackets(t, 0, "0")
	after("silence", down, up)
	finish()
	acceptPackets(t, 0, "1")
	after("its end", up, up)
	writeOnEveryRail(t, peer, remote, data)

	for _, device := range []string{"near1", "far1"} {
		finish = keepBusy(t, peer, remote, echo)
		shell(t, "rdma link delete %s", device)
		after("removal of "+device, up, down)
		finish()
		shell(t, "rdma link add %s type rxe netdev %[1]s", device)
		after("a new device", up, up)
		writeOnEveryRail(t, peer, remote, data)
	}

	// The device would repeat these requests once the cables carry them again.
	acceptPackets(t, 0, "0")
	acceptPackets(t, 1, "0")
	reused, start := make([]byte, len(data)), time.Now()
	wantIs(t, remote.Read(within(t, 100*time.Millisecond), transfer.Block{Buffer: reused}), context.DeadlineExceeded)
	t.Logf("a Read with a deadline of 100 ms took %v", time.Since(start))
	start = time.Now()
	_, err := client.Dial(within(t, 100*time.Millisecond), peer.Stats().Rails[0].Remote.String())
	wantIs(t, err, context.DeadlineExceeded)
	t.Logf("such a Dial took %v", time.Since(start))
	acceptPackets(t, 0, "1")
	acceptPackets(t, 1, "1")
	fixture.SameBytes(t, "the segment", read(t, remote, 0, len(data)), data)
	fixture.SameBytes(t, "the buffer of the Read that failed", reused, make([]byte, len(data)))
}
