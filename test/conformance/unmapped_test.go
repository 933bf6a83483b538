//go:build linux || windows

package conformance

import (
	"fmt"
	"testing"

	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// A spoiler returns mapped memory, and what makes its last page unusable.
type spoiler func(t *testing.T, size int) (memory []byte, spoil func())

// A use is a transfer that touches bad, the owner's memory. The peer's memory is good.
type use struct {
	post func(owner, peer *fixture.End, bad, good fixture.Buffer) error
	// The request that fails, and its side.
	kind   nd.RequestType
	atPeer bool
}

var uses = map[string]use{
	"Send": {kind: nd.RequestTypeSend, post: func(owner, peer *fixture.End, bad, good fixture.Buffer) error {
		if err := peer.Receive(nil, good.All()); err != nil {
			return err
		}
		return owner.Send("culprit", bad.All(), 0)
	}},
	"Receive": {kind: nd.RequestTypeReceive, post: func(owner, peer *fixture.End, bad, good fixture.Buffer) error {
		if err := owner.Receive("culprit", bad.All()); err != nil {
			return err
		}
		return peer.Send(nil, good.All(), 0)
	}},
	"Write": {kind: nd.RequestTypeWrite, post: func(owner, _ *fixture.End, bad, good fixture.Buffer) error {
		return owner.Write("culprit", bad.All(), good.At(0), good.Token(), 0)
	}},
	"Read": {kind: nd.RequestTypeRead, post: func(owner, _ *fixture.End, bad, good fixture.Buffer) error {
		return owner.Read("culprit", bad.All(), good.At(0), good.Token(), 0)
	}},
	"the peer's Write": {kind: nd.RequestTypeWrite, atPeer: true, post: func(_, peer *fixture.End, bad, good fixture.Buffer) error {
		return peer.Write("culprit", good.All(), bad.At(0), bad.Token(), 0)
	}},
	"the peer's Read": {kind: nd.RequestTypeRead, atPeer: true, post: func(_, peer *fixture.End, bad, good fixture.Buffer) error {
		return peer.Read("culprit", good.All(), bad.At(0), bad.Token(), 0)
	}},
}

func TestMemoryThatGoesAwayWhileRegisteredFailsOnlyItsConnection(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		sizes := []int{8, 20_000, 300_000} // that iwarp stages, reads into place, and cuts into frames
		if target.IsDevice() {
			sizes = sizes[1:2]
		}
		for spoilerName, spoiler := range spoilers {
			for useName, use := range uses {
				for _, size := range sizes {
					t.Run(fmt.Sprintf("%s of %d %s bytes", useName, size, spoilerName), func(t *testing.T) {
						checkSpoiledUse(t, target, spoiler, use, size)
					})
				}
			}
		}
	})
}

func checkSpoiledUse(t *testing.T, target fixture.Target, spoiler spoiler, use use, size int) {
	memory, spoil := spoiler(t, 512<<10)
	owner, peer := fixture.Pair(t, target, qp.Config{})
	fixture.Ping(owner, peer) // the connection is older than the region
	bad := owner.Register(memory[len(memory)-size:], fixture.AllRights)
	// On shm, the peer's block is lent by the first access, and the second is a direct copy.
	block, err := mr.Alloc(size)
	must(t, err)
	good := peer.Register(block, fixture.AllRights)
	defer func() {
		must(t, good.Region.Deregister())
		must(t, mr.Free(block))
	}()
	must(t, owner.Read(nil, bad.All(), good.At(0), good.Token(), 0))
	owner.Expect(fixture.Done(nd.RequestTypeRead, nil))

	spoil()
	must(t, use.post(owner, peer, bad, good))
	poster := owner
	if use.atPeer {
		poster = peer
	}
	if target.Has(fixture.PinsPages) {
		fixture.Equal(t, "the status", poster.Next(use.kind).Status, nd.Success)
		return
	}
	want(t, owner.AwaitEnd(), nd.AccessViolation, "no longer mapped", "until Deregister")
	result, atPeer := poster.Next(use.kind), nd.StatusOf(peer.AwaitEnd())
	status := nd.AccessViolation
	switch {
	case !use.atPeer:
	case use.kind == nd.RequestTypeRead && atPeer == nd.ConnectionAborted && target.Transport == fixture.SoftIWARP:
		status = nd.Canceled // no Terminate can follow half a frame
	case use.kind == nd.RequestTypeWrite && !target.Has(fixture.AwaitsVerdict) && result.Status == nd.Success:
		status = nd.Success
		fallthrough
	default:
		fixture.Equal(t, "the peer's Err", atPeer, nd.AccessViolation)
	}
	if result.RequestContext != "culprit" || result.Status != status {
		t.Errorf("the result is %+v, want the culprit with %v", result, status)
	}

	client, server := owner.NewEnd(qp.Config{}), peer.NewEnd(qp.Config{})
	fixture.Join(client, server)
	fixture.Ping(client, server)
}
