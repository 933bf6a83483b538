package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
	"github.com/netdirect-go/netdirect/transfer"
)

// eachSoftware is for faults that a device does not have: it serves a stopped process, and protected memory.
func eachSoftware(t *testing.T, test func(*testing.T, fixture.Target)) {
	eachOf(t, slices.DeleteFunc(providers(), fixture.Target.IsDevice), test)
}

func dialPuppet(t *testing.T, target fixture.Target, client *transfer.Engine, size int, memory string) (*puppet, *transfer.Peer, *transfer.Remote) {
	server := startPuppet(t, target.Provider, false)
	server.do(t, "expose pool", size, memory)
	peer := dial(t, client, server.do(t, "listen", freeAddress(target)))
	return server, peer, open(t, peer, "pool")
}

func TestDeadlinesWithAStoppedPeer(t *testing.T) {
	eachSoftware(t, func(t *testing.T, target fixture.Target) {
		const size = 256 * kib
		healthy := newCouple(t, target)
		_, elsewhere := healthy.share(t, "pool", []byte{7})
		for _, isWrite := range []bool{false, true} {
			server, peer, remote := dialPuppet(t, target, healthy.client, 2*size, "heap")
			data := fixture.Pattern(1, 2*size)
			write(t, remote, 0, data)
			server.stop(t)
			patientBuffer := make([]byte, size)
			patient := fixture.Go(t, func() error {
				return remote.Read(fixture.Context(t), transfer.Block{Offset: size, Buffer: patientBuffer})
			})

			call, large, small := remote.Read, make([]byte, size-4*kib), make([]byte, 4*kib)
			if isWrite {
				call = remote.Write
			}
			wantIs(t, call(within(t, 20*time.Millisecond), transfer.Block{Buffer: small}), context.DeadlineExceeded)
			wantIs(t, call(within(t, 20*time.Millisecond), transfer.Block{Offset: 4 * kib, Buffer: large}), context.DeadlineExceeded)
			wantIs(t, peer.Send(within(t, time.Millisecond), numbered(0, 4)), context.DeadlineExceeded)
			_, err := peer.Open(within(t, time.Millisecond), "pool")
			wantIs(t, err, context.DeadlineExceeded)
			_, err = healthy.client.Dial(within(t, 20*time.Millisecond), peer.Stats().Rails[0].Remote.String())
			wantIs(t, err, context.DeadlineExceeded)
			fixture.SameBytes(t, "another peer's segment", read(t, elsewhere, 0, 1), []byte{7})
			poisoned := bytes.Repeat([]byte{poison}, size)
			copy(large, poisoned)
			copy(small, poisoned)

			server.resume(t)
			must(t, patient())
			fixture.SameBytes(t, "the patient Read", patientBuffer, data[size:])
			for i, b := range read(t, remote, 0, size) {
				if b != data[i] && b != 0 {
					t.Fatalf("byte %d of the segment is %#x, which no Write had", i, b)
				}
			}
			fixture.SameBytes(t, "the reused buffers", slices.Concat(large, small), poisoned)
		}
	})
}

func TestOutageIsExplained(t *testing.T) {
	eachSoftware(t, func(t *testing.T, target fixture.Target) {
		server, peer, remote := dialPuppet(t, target, newEngine(t, configOf(target)), mib, "heap")
		awaitTimeout := func(phrase string) {
			t.Helper()
			fixture.Eventually(t, func() error {
				err := remote.Read(within(t, 20*time.Millisecond), transfer.Block{Buffer: make([]byte, mib)})
				wantIs(t, err, context.DeadlineExceeded)
				if text := err.Error(); !strings.Contains(text, "no rail is up") || !strings.Contains(text, phrase) {
					return fmt.Errorf("the error is %q, want why no rail is up, with %q", text, phrase)
				}
				return nil
			})
		}
		address := regexp.QuoteMeta(peer.Stats().Rails[0].Remote.String())
		id := awaitRow(t, "prometheus", `netdirect_peer_rail_up\{(peer="\d+",owner="transfer",side="dialler"),rail="0",remote="`+address+`"\} 1`)[0]
		awaitRow(t, "prometheus", `netdirect_peer_down_seconds\{`+id+`\} 0\n`)
		name := awaitRow(t, "prometheus", `netdirect_peer_info\{`+id+`,label="(peer \w{8})"`)[0]

		server.stop(t)
		awaitTimeout("is stopped")
		awaitRow(t, "prometheus", `netdirect_peer_down_seconds\{`+id+`\} (0\.|[1-9])`)
		awaitRow(t, "prometheus", `netdirect_peer_rail_up\{`+id+`.*\} 0`)
		awaitRow(t, "html", `transfer `+name+`.*`+address+` down`)
		awaitRow(t, "html", `transfer `+name+` rail 0 control.*connecting`)

		server.kill()
		awaitTimeout("reconnecting fails: Connect")
		must(t, peer.Close())
		fixture.Equal(t, "whether the closed Peer is listed", strings.Contains(debugPage("prometheus"), id), false)
	})
}

func TestSegmentClosesDespiteASilentPeer(t *testing.T) {
	t.Parallel()
	needOwnNetwork(t)
	memory, data := alloc(t, 2*mib), fixture.Pattern(1, 2*mib)
	server := newEngine(t, configOf(softIWARP))
	segment := expose(t, server, "pool", memory, transfer.ReadWrite)
	p := newProxy(t, listen(t, server, freeAddress(softIWARP)))
	peer := dial(t, newEngine(t, configOf(softIWARP)), p.address)
	awaitRails(t, peer, transfer.RailUp, transfer.RailUp)
	remote := open(t, peer, "pool")
	writeOnEveryRail(t, peer, remote, data)
	result := holdWrite(fixture.Context(t), t, p, remote, data)
	p.hold(0)

	must(t, segment.Close())
	clear(memory)
	expose(t, server, "pool", memory, transfer.ReadWrite)
	for _, f := range p.release() {
		<-f.done
	}
	if err := result(); err != nil { // On a slow machine it was retried before the Close.
		wantIs(t, err, transfer.ErrStale)
	}
	wantIs(t, remote.Write(fixture.Context(t), transfer.Block{Buffer: data}), transfer.ErrStale)
	fixture.SameBytes(t, "the memory", memory, make([]byte, len(memory)))
}

func TestKilledPeerRestarts(t *testing.T) {
	eachProvider(t, func(t *testing.T, target fixture.Target) {
		server, peer, old := dialPuppet(t, target, newEngine(t, configOf(target)), 64*kib, "alloc")
		failures := hammer(t, old, 64*kib)
		server.kill()
		server = startPuppet(t, target.Provider, false)
		server.do(t, "expose pool", 64*kib, "alloc")
		server.do(t, "listen", peer.Stats().Rails[0].Remote)
		for _, err := range failures() {
			want(t, err, nd.InvalidHandle, "restarted")
			wantIs(t, err, transfer.ErrStale)
		}
		fixture.SameBytes(t, "the new segment", read(t, open(t, peer, "pool"), 0, 64*kib), make([]byte, 64*kib))
	})
}

func TestUnusableMemoryFailsOnlyItsCall(t *testing.T) {
	eachSoftware(t, func(t *testing.T, target fixture.Target) {
		const size = 128 * kib
		ctx := fixture.Context(t)
		server, peer, remote := dialPuppet(t, target, newEngine(t, configOf(target)), size, "heap")
		readOnly, err := unix.Mmap(-1, 0, size, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
		must(t, err)
		cached := alloc(t, size)
		must(t, errors.Join(remote.Write(ctx, transfer.Block{Buffer: readOnly}), remote.Read(ctx, transfer.Block{Buffer: cached})))
		must(t, unix.Mprotect(cached, unix.PROT_NONE))
		want(t, remote.Read(ctx, transfer.Block{Offset: 5, Buffer: readOnly[:10]}), nd.AccessViolation, "offset 5")
		want(t, remote.Read(ctx, transfer.Block{Buffer: readOnly}), nd.AccessViolation, "unmapped or protected")
		want(t, remote.Write(ctx, transfer.Block{Buffer: cached}), nd.AccessViolation, "unmapped or protected")
		must(t, unix.Munmap(readOnly))

		server.do(t, "expose broken", size, "alloc")
		broken := open(t, peer, "broken")
		server.do(t, "protect broken")
		if err := broken.Read(ctx, transfer.Block{Buffer: make([]byte, 10)}); err == nil || ctx.Err() != nil {
			t.Fatalf("a Read of protected memory returns %v", err)
		}
		fixture.SameBytes(t, "the good segment", read(t, remote, 0, size), make([]byte, size))
	})
}
