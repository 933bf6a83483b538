package traffic

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/netdirect-go/netdirect/nd"
)

// A round has four legs, each with a payload of its own. The driver Writes to the
// server's board and Sends a message. The server checks both, changes the board,
// and Sends an answer. The driver checks that, and Reads the board.
type leg int

const (
	legWrite leg = iota
	legSend
	legAnswer
	legRead
)

func (l leg) String() string { return [...]string{"Write", "Send", "answer", "Read"}[l] }

// A round is named by its number and its size, with which each message starts.
type round struct {
	number     uint64
	lane, size int
}

const headerSize = 16

var noise = func() []byte {
	data := make([]byte, 1<<20+maxPayload)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

func (r round) payload(l leg) []byte {
	return noise[(r.number<<2+uint64(r.size)<<32+uint64(l))*0x9e3779b97f4a7c15>>44:][:r.size]
}

func (r round) check(l leg, got []byte) error {
	if !bytes.Equal(got, r.payload(l)) {
		return fmt.Errorf("wrong bytes in the %v of round %d: %d arrived of %d", l, r.number, len(got), r.size)
	}
	return nil
}

// A lane carries one round at a time. Its inbox takes the messages of any lane.
type lane struct {
	round
	inbox, outbox, board []byte
}

const slotsPerLane = 3

func boardOffset(lane int) int { return lane * slotsPerLane * slotSize }

func (c *Conn) postReceives() error {
	for i := range c.lanes {
		l, slots := &c.lanes[i], c.memory[boardOffset(i):]
		l.board, l.inbox, l.outbox = slots[:slotSize], slots[slotSize:][:slotSize], slots[2*slotSize:][:slotSize]
		if err := c.receive(l); err != nil {
			return err
		}
	}
	return nil
}

func (c *Conn) sges(buffers ...[]byte) (sges []nd.SGE) {
	for _, buffer := range buffers {
		sges = append(sges, nd.SGE{Buffer: buffer, MemoryRegionToken: c.region.GetLocalToken()})
	}
	return sges
}

func (c *Conn) receive(l *lane) error { return c.posted(c.Pair.Receive(l, c.sges(l.inbox))) }

func (c *Conn) send(r round, which leg) error {
	l := &c.lanes[r.lane]
	binary.LittleEndian.PutUint64(l.outbox, r.number)
	binary.LittleEndian.PutUint32(l.outbox[8:], uint32(r.lane))
	binary.LittleEndian.PutUint32(l.outbox[12:], uint32(r.size))
	message := l.outbox[:headerSize+copy(l.outbox[headerSize:], r.payload(which))]
	cut := rand.IntN(len(message))
	return c.posted(c.Pair.Send(l, c.sges(message[:cut], message[cut:]), 0))
}

// open checks the message of a Receive's result, and posts the Receive again.
func (c *Conn) open(result nd.Result, which leg) (round, error) {
	l := result.RequestContext.(*lane)
	r := round{binary.LittleEndian.Uint64(l.inbox), int(binary.LittleEndian.Uint32(l.inbox[8:])), int(binary.LittleEndian.Uint32(l.inbox[12:]))}
	if result.BytesTransferred < headerSize || r.lane >= laneCount || r.size > maxPayload {
		return r, fmt.Errorf("a message of %d bytes starts with %x", result.BytesTransferred, l.inbox[:headerSize])
	}
	if err := r.check(which, l.inbox[headerSize:result.BytesTransferred]); err != nil {
		return r, err
	}
	return r, c.receive(l)
}

func (c *Conn) count(r round) {
	c.Rounds.Add(1)
	c.Bytes.Add(2 * int64(r.size))
}

// Drive starts rounds for as long as more says so, and returns nil when they are
// done. It may then be called again.
func (c *Conn) Drive(ctx context.Context, more func() bool) error {
	busy := 0
	begin := func(lane int) error {
		if !more() {
			return nil
		}
		busy++
		return c.beginRound(lane)
	}
	for lane := range c.lanes {
		if err := begin(lane); err != nil {
			return c.settle(ctx, err)
		}
	}
	return c.pump(ctx, func() bool { return busy > 0 }, func(result nd.Result) error {
		switch l := result.RequestContext.(*lane); result.RequestType {
		case nd.RequestTypeReceive:
			return c.readBoard(result)
		case nd.RequestTypeRead:
			if err := l.check(legRead, l.board[:l.size]); err != nil {
				return err
			}
			c.count(l.round)
			busy--
			return begin(l.lane)
		default:
			return nil
		}
	})
}

// Times returns a more for Drive that allows n rounds.
func Times(n int) func() bool {
	return func() bool {
		n--
		return n >= 0
	}
}

func (c *Conn) beginRound(lane int) error {
	l := &c.lanes[lane]
	l.round = round{c.begun, lane, 1 + rand.IntN(maxPayload>>rand.IntN(16))} // siw can garble an empty Read
	c.begun++
	source := c.sges(l.board[:copy(l.board, l.payload(legWrite))])
	if err := c.posted(c.Pair.Write(l, source, c.peer.Address+uint64(boardOffset(lane)), c.peer.Token, 0)); err != nil {
		return err
	}
	return c.send(l.round, legSend)
}

func (c *Conn) readBoard(answer nd.Result) error {
	r, err := c.open(answer, legAnswer)
	if err != nil {
		return err
	}
	l := &c.lanes[r.lane]
	if r != l.round {
		return fmt.Errorf("round %+v was answered as %+v", l.round, r)
	}
	return c.posted(c.Pair.Read(l, c.sges(l.board[:r.size]), c.peer.Address+uint64(boardOffset(r.lane)), c.peer.Token, 0))
}

// Serve answers rounds until the connection ends, and returns why it did.
func (c *Conn) Serve(ctx context.Context) error {
	return c.pump(ctx, func() bool { return true }, func(result nd.Result) error {
		if result.RequestType != nd.RequestTypeReceive {
			return nil
		}
		r, err := c.open(result, legSend)
		if err != nil {
			return err
		}
		if r.number != c.begun {
			return fmt.Errorf("round %d arrived in place of %d", r.number, c.begun)
		}
		c.begun++
		board := c.lanes[r.lane].board[:r.size]
		if err := r.check(legWrite, board); err != nil {
			return err
		}
		c.count(r)
		copy(board, r.payload(legRead))
		return c.send(r, legAnswer)
	})
}
