package queue

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

func (c *connection) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// awaitRest waits until the sampler has dropped the pair. It only hurries the sampler.
func (c *connection) awaitRest(t *testing.T) {
	t.Helper()
	for deadline, isSampled := time.Now().Add(time.Minute), true; isSampled; runtime.Gosched() {
		sampler.sampleAll()
		if c.change(func() { isSampled = c.progress.isSampled }); time.Now().After(deadline) {
			t.Fatal("a pair without progress is still sampled")
		}
	}
}

func TestAStallCountsFromTheLastProgressThoughNobodyAsked(t *testing.T) {
	const hour = time.Hour
	for name, c := range map[string]struct {
		op         wv.Opcode
		flags      nd.OpFlags
		step       func(*fakePair)
		isProgress bool
	}{
		"nothing":                                      {wv.OpWrite, 0, func(*fakePair) {}, false},
		"a request finishes":                           {wv.OpWrite, 0, func(p *fakePair) { p.Sends.Done++ }, true},
		"a part of a Write leaves":                     {wv.OpWrite, 0, func(p *fakePair) { p.status.Sent++ }, true},
		"a part of a Read arrives":                     {wv.OpRead, 0, func(p *fakePair) { p.status.Fetched++ }, true},
		"other data leaves, while a Write is deferred": {wv.OpWrite, nd.OpDefer, func(p *fakePair) { p.status.Sent++ }, false},
		"other data leaves, in a Read":                 {wv.OpRead, 0, func(p *fakePair) { p.status.Sent++ }, false},
	} {
		t.Run(name, func(t *testing.T) {
			conn := connect(t, 4, 4, false)
			conn.change(func() { conn.readLimit = 4 })
			for range 2 {
				must(t, conn.Access(c.op, nil, nil, c.flags, 0, 0, 0))
			}
			conn.change(func() { conn.progress.sends.since -= hour; c.step(conn.pair) })
			must(t, conn.send(nil, c.flags)) // which is no progress, but has the pair sampled if it had come to rest
			conn.awaitRest(t)
			time.Sleep(time.Millisecond)
			if stalled := conn.Stats().Stalled; stalled < time.Millisecond || stalled < hour != c.isProgress {
				t.Errorf("Stalled is %v", stalled)
			}
		})
	}
}

func TestOnlyTheFirstPostAfterARestIsUnusual(t *testing.T) {
	c := connect(t, 4, 4, false)
	for _, op := range []wv.Opcode{wv.OpSend, wv.OpReceive, wv.OpSend} {
		if c.usual[op].tooManySge != 0 {
			t.Fatalf("a %v would not start the sampling", op)
		}
		if op == wv.OpSend {
			must(t, c.send(nil, 0))
		} else {
			must(t, c.Receive(nil, nil))
		}
		c.change(func() {
			if c.progress.isSampled && c.usual[op].tooManySge == 0 {
				t.Errorf("each %v takes the slow way", op)
			}
		})
		c.awaitRest(t)
	}
}

func TestTheSamplerRunsByItselfAndKeepsNoClosedPair(t *testing.T) {
	c := connect(t, 4, 4, false)
	must(t, c.Receive(nil, nil))
	for deadline, isSampled := time.Now().Add(time.Minute), true; isSampled; time.Sleep(samplePeriod / 10) {
		if c.change(func() { isSampled = c.progress.isSampled }); time.Now().After(deadline) {
			t.Fatal("the sampler has not come")
		}
	}

	other, err := NewPair(c.adapter, PairConfig{ReceiveCQ: c.cq, InitiatorCQ: c.cq, ReceiveDepth: 1})
	must(t, err)
	must(t, other.Receive(nil, nil))
	must(t, other.Close())
	c.cq.GetResults(make([]nd.Result, 1))
	reference := weak.Make(other)
	c.pair = nil
	if runtime.GC(); reference.Value() != nil {
		t.Error("the closed pair is still alive")
	}
}
