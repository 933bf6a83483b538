package transfer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

const (
	maxNameSize = 1024
	// revokeLimit is how long a peer may take to give up a segment, before its link is closed instead.
	revokeLimit = 500 * time.Millisecond
)

// Access says what peers may do with a segment.
type Access uint8

// The kinds of access.
const (
	ReadOnly Access = iota + 1
	ReadWrite
)

// A Segment is memory that peers can open. Its methods are safe for concurrent use.
type Segment struct {
	engine  *Engine
	id      segmentID
	name    string
	access  Access
	closing sync.Once

	mu      sync.Mutex // guards the rest
	memory  []byte     // nil once it is closed
	regions map[*domain]*mr.MemoryRegion
	users   map[*link]struct{} // those that have a token
}

// Expose lets every peer open memory under a name of up to 1,024 bytes, until the segment is closed.
// Peers then use it without this program taking part. On one host, all of a buffer from mr.Alloc is fastest.
func (e *Engine) Expose(name string, memory []byte, access Access) (*Segment, error) {
	const op = "Expose"
	if err := e.enter(op); err != nil {
		return nil, err
	}
	defer e.running.Done()
	switch err := checkName(name); {
	case err != nil:
		return nil, fault.In(op, err)
	case len(memory) == 0:
		return nil, fault.In(op, fault.New(nd.InvalidBufferSize, "the memory of %q is empty", name))
	case access != ReadOnly && access != ReadWrite:
		return nil, fault.In(op, fault.New(nd.InvalidParameter, "the access is %d, and must be ReadOnly or ReadWrite", access))
	}
	s := &Segment{engine: e, name: name, access: access, memory: memory, regions: map[*domain]*mr.MemoryRegion{}, users: map[*link]struct{}{}}
	err := s.registerEverywhere()
	if err == nil {
		err = e.list(s)
	}
	if err != nil {
		s.Close()
		return nil, fault.In(op, err)
	}
	return s, nil
}

func checkName(name string) error {
	if name == "" || len(name) > maxNameSize {
		return fault.New(nd.InvalidParameter, "the name has %d bytes, outside 1 to %d", len(name), maxNameSize)
	}
	return nil
}

// registerEverywhere covers the adapters that are open, so that Expose reports their refusals.
// The others follow when a peer comes through them.
func (s *Segment) registerEverywhere() error {
	s.engine.mu.Lock()
	domains := slices.Collect(maps.Values(s.engine.domains))
	s.engine.mu.Unlock()
	for _, d := range domains {
		if _, err := s.describe(d); err != nil && !d.isRemoved() {
			return err
		}
	}
	return nil
}

func (s *Segment) describe(d *domain) (_ description, err error) {
	region := s.regions[d]
	if region == nil {
		flags := nd.MRAllowRemoteRead
		if s.access == ReadWrite {
			flags |= nd.MRAllowRemoteWrite
		}
		if region, err = d.adapter.Register(s.memory, flags); err != nil {
			return description{}, err
		}
		s.regions[d] = region
	}
	return description{s.id, mr.Address(s.memory), int64(len(s.memory)), region.GetRemoteToken(), s.access}, nil
}

func (e *Engine) list(s *Segment) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.named[s.name] != nil {
		return fault.New(nd.SharingViolation, "%q is exposed already; close that segment first", s.name)
	}
	e.lastSegment++
	s.id, e.named[s.name], e.segments[e.lastSegment] = e.lastSegment, s, s
	return nil
}

// segmentFor returns the one that a frameOpen or frameGrant names, or nil.
func (e *Engine) segmentFor(f frame) *Segment {
	e.mu.Lock()
	defer e.mu.Unlock()
	if f.Kind == frameOpen {
		return e.named[string(f.body)]
	}
	return e.segments[segmentID(f.Subject)]
}

// grant answers a request for s, which may be nil. No lock is held.
func (s *Segment) grant(l *link, request uint64) {
	var d description
	var err error
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.memory != nil {
			d, err = s.describe(l.data.domain)
		}
	}
	l.peer.mu.Lock()
	defer l.peer.mu.Unlock()
	if d.ID != 0 && l.failure == nil {
		l.granted[s], s.users[l] = struct{}{}, struct{}{}
	}
	if err != nil {
		l.reply(request, nd.StatusOf(err), []byte(err.Error()))
	} else {
		l.reply(request, nd.Success, encode(&d))
	}
	l.transmit()
}

func (s *Segment) forget(sealed *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.users, sealed)
}

// Close takes the memory back: once it returns, no peer touches it, and the name is free. It waits
// half a second at most for peers to finish the requests that they have under way.
// It may be called more than once,
// and while other calls run.
func (s *Segment) Close() (err error) {
	if s != nil && s.engine != nil {
		s.closing.Do(func() { err = fault.In("Close", s.close()) })
	}
	return err
}

func (s *Segment) close() error {
	s.mu.Lock()
	users, regions := s.users, s.regions
	s.memory, s.users, s.regions = nil, nil, nil
	s.mu.Unlock()

	patience, cancel := context.WithTimeout(context.Background(), revokeLimit)
	defer cancel()
	var revoking sync.WaitGroup
	for l := range users {
		revoking.Go(func() { s.revoke(patience, l) })
	}
	revoking.Wait()
	var errs []error
	for _, region := range regions {
		errs = append(errs, region.Close())
	}
	e := s.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.segments[s.id] == s {
		delete(e.segments, s.id)
		delete(e.named, s.name)
	}
	return errors.Join(errs...)
}

// revoke returns once l cannot use the segment's token any more.
func (s *Segment) revoke(patience context.Context, l *link) {
	isGivenUp := make(chan bool, 1)
	l.peer.mu.Lock()
	l.ask(frame{header: header{Kind: frameRevoke, Subject: uint64(s.id)}}, func(_ frame, lost bool) {
		if isGivenUp <- !lost; !lost {
			delete(l.granted, s)
		}
	})
	l.transmit()
	l.peer.mu.Unlock()
	select {
	case ok := <-isGivenUp:
		if ok {
			return
		}
	case <-patience.Done():
	}
	l.failUnlocked(fault.New(nd.IOTimeout, "the peer did not give up a closed segment within %v", revokeLimit))
	<-l.sealed
}
