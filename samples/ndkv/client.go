package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
	"github.com/netdirect-go/netdirect/samples/internal/greeting"
)

const (
	// patience is the timeout for connecting, for taking a lock, and for reading a record that
	// is not torn.
	patience  = 10 * time.Second
	lockPause = 100 * time.Microsecond
)

// A client makes one request at a time, and so is for one goroutine.
type client struct {
	*endpoint.Endpoint
	id    clientID
	table nd.RemoteBuffer
	hold  time.Duration // a pause before each commit

	scratch []byte // the local end of every Read, Write and atomic
	region  *mr.MemoryRegion
	inbox   []byte // the server Writes here
}

func dial(ctx context.Context, server netip.AddrPort, option adapter.Option) (*client, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c := &client{scratch: make([]byte, recordSize), inbox: make([]byte, inboxSize)}
	e, err := endpoint.Dial(ctx, server.String(), endpoint.Config{Prepare: c.prepare}, option)
	if refused := new(endpoint.RefusedError); errors.As(err, &refused) {
		if reason := bytes.TrimRight(refused.PrivateData, "\x00"); len(reason) > 0 {
			return nil, fmt.Errorf("the server says %q: %w", reason, err)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := c.readTerms(e.PeerData()); err != nil {
		e.Close()
		return nil, err
	}
	c.Endpoint = e
	return c, nil
}

func (c *client) readTerms(privateData []byte) error {
	terms, err := greeting.Cut(privateData, ourGreeting, greeting.Server)
	if err != nil {
		return err
	}
	if len(terms) < 4 || c.table.UnmarshalBinary(terms[4:]) != nil || c.table.Length != tableSize {
		return cli.Errorf(nd.ConnectionRefused, "the server offers no table of %d bytes", tableSize)
	}
	c.id = clientID(binary.BigEndian.Uint32(terms))
	return nil
}

func (c *client) prepare(e *endpoint.Endpoint) (privateData []byte, err error) {
	if c.region, err = e.Register(c.scratch, nd.MRRDMAReadSink); err != nil {
		return nil, err
	}
	inbox, err := e.Register(c.inbox, nd.MRAllowRemoteWrite)
	if err != nil {
		return nil, err
	}
	return inbox.Remote(c.inbox).AppendBinary([]byte(ourGreeting))
}

// get takes effect when it reads the state of key's slot.
func (c *client) get(ctx context.Context, key string) (value string, found bool, err error) {
	for s := range slotsFor(key) {
		seen, e, err := c.load(ctx, s)
		if err != nil || seen.version() == 0 {
			return "", false, err
		}
		if e.key == key {
			return e.value, true, nil
		}
	}
	return "", false, nil
}

// load returns a slot's state, and the entry of that version.
func (c *client) load(ctx context.Context, s slot) (state, entry, error) {
	for start := time.Now(); time.Since(start) < patience; {
		word, err := c.readWord(ctx, s.stateOffset())
		seen := state(word)
		if err != nil || seen.version() == 0 {
			return seen, entry{}, err
		}
		if err := c.transfer(ctx, c.QueuePair().Read, s.recordOffset(seen.version()), recordSize); err != nil {
			return 0, entry{}, err
		}
		if e, ok := decode(c.scratch, seen.version()); ok {
			return seen, e, nil
		}
	}
	return 0, entry{}, cli.Errorf(nd.DataError, "the record of slot %d has not been whole for %v", s, patience)
}

// put takes effect with the CompareAndSwap that raises the version and unlocks the slot.
func (c *client) put(ctx context.Context, e entry) error {
	if size := len(e.key) + len(e.value); size > maxEntrySize {
		return cli.Errorf(nd.InvalidBufferSize, "the key and the value have %d bytes, above the limit of %d", size, maxEntrySize)
	}
	s, v, err := c.lock(ctx, e.key)
	if err != nil {
		return err
	}
	e.encode(c.scratch, v.next())
	if err := c.transfer(ctx, c.QueuePair().Write, s.recordOffset(v.next()), recordSize); err != nil {
		return err
	}
	if c.hold > 0 {
		fmt.Fprintf(os.Stderr, "Holding the lock of %q.\n", e.key)
		select {
		case <-time.After(c.hold):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if committed, err := c.swap(ctx, s, stateOf(v, c.id), stateOf(v.next(), 0)); err != nil {
		return err
	} else if !committed {
		return cli.Errorf(nd.DataError, "another client has changed slot %d while this one held its lock", s)
	}
	_, err = c.call(ctx, func() error {
		return c.QueuePair().WriteWithImmediate(nil, nil, c.table.Address, c.table.Token, uint32(s), 0)
	})
	return err
}

// lock returns the slot that has key, or else an empty one, and its version.
func (c *client) lock(ctx context.Context, key string) (slot, version, error) {
	for s := range slotsFor(key) {
		for start := time.Now(); ; time.Sleep(lockPause) {
			seen, e, err := c.load(ctx, s)
			if err != nil {
				return 0, 0, err
			}
			if seen.version() != 0 && e.key != key {
				break
			}
			if locked, err := c.tryLock(ctx, s, seen); locked || err != nil {
				return s, seen.version(), err
			}
			if time.Since(start) > patience {
				return 0, 0, cli.Errorf(nd.IOTimeout, "%q has been locked for %v, last by client %d, which may be stopped", key, patience, seen.holder())
			}
		}
	}
	return 0, 0, cli.Errorf(nd.InsufficientResources, "the store is full with its %d keys", slotCount)
}

// tryLock takes a lock that is free, or whose holder has disconnected. The server clears a
// client's seat only when no more of that client's requests can take effect.
func (c *client) tryLock(ctx context.Context, s slot, seen state) (locked bool, err error) {
	if holder := seen.holder(); holder != 0 && holder != c.id {
		if seated, err := c.readWord(ctx, holder.seatOffset()); err != nil || seated == uint64(holder) {
			return false, err
		}
	}
	return c.swap(ctx, s, seen, stateOf(seen.version(), c.id))
}

// changes waits until entries have changed since the last call, and returns them as
// they are now. To the first call every entry is new.
func (c *client) changes(ctx context.Context) ([]entry, error) {
	notice, err := c.call(ctx, func() error { return c.QueuePair().Send(nil, nil, 0) })
	if err != nil {
		return nil, err
	}
	var entries []entry
	for i := range min(notice.Immediate, slotCount) {
		_, e, err := c.load(ctx, slot(binary.BigEndian.Uint16(c.inbox[2*i:])%slotCount))
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// call posts a request that consumes the server's only Receive, and waits for the answer. The
// answer shows that the server has posted a new Receive.
func (c *client) call(ctx context.Context, post func() error) (answer nd.Result, err error) {
	if err := c.QueuePair().Receive(c, nil); err != nil {
		return answer, err
	}
	if err := post(); err != nil {
		return answer, err
	}
	for range 2 {
		result, err := c.Wait(ctx)
		if err != nil {
			return answer, err
		}
		if result.RequestContext == c {
			answer = result
		}
	}
	return answer, nil
}

func (c *client) readWord(ctx context.Context, offset int) (uint64, error) {
	err := c.transfer(ctx, c.QueuePair().Read, offset, wordSize)
	return binary.NativeEndian.Uint64(c.scratch), err
}

func (c *client) swap(ctx context.Context, s slot, from, to state) (swapped bool, err error) {
	err = c.transfer(ctx, func(_ any, sge []nd.SGE, address uint64, token nd.RemoteToken, flags nd.OpFlags) error {
		return c.QueuePair().CompareAndSwap(nil, sge, address, token, uint64(from), uint64(to), flags)
	}, s.stateOffset(), wordSize)
	return err == nil && state(binary.NativeEndian.Uint64(c.scratch)) == from, err
}

// A request is a method like the queue pair's Read and Write.
type request func(requestContext any, sge []nd.SGE, address uint64, token nd.RemoteToken, flags nd.OpFlags) error

// transfer makes one request between the start of scratch and a part of the table.
func (c *client) transfer(ctx context.Context, post request, offset, length int) error {
	part, err := c.table.Slice(offset, length)
	if err != nil {
		return err
	}
	if err := post(nil, []nd.SGE{c.region.SGE(c.scratch[:length])}, part.Address, part.Token, 0); err != nil {
		return err
	}
	_, err = c.Wait(ctx)
	return err
}
