package main

import (
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/srq"
)

type scenario struct{ server, client func(*end) }

var scenarios = map[string]scenario{
	"chains":    {receiveChains, sendChains},
	"srq":       {receiveOnSRQ, sendToSRQ},
	"long-send": {refuseLongSend, sendTooMuch},
	"bad-write": {refuseAccess, func(e *end) { useWrongToken(e, nd.RequestTypeWrite) }},
	"bad-read":  {refuseAccess, func(e *end) { useWrongToken(e, nd.RequestTypeRead) }},
	"window":    {grantWindow, useWindow},
	"reject":    {reject, beRejected},

	"FetchAndAdd":        tryExtension("FetchAndAdd"),
	"CompareAndSwap":     tryExtension("CompareAndSwap"),
	"WriteWithImmediate": tryExtension("WriteWithImmediate"),
}

const chained = nd.OpInline | nd.OpSilentSuccess | nd.OpDefer

// chainedMessage gives runs of messages one size, because shm packs such runs together.
func chainedMessage(i int) []byte { return pattern(i, i/7%(inlineSize+1)) }

func receiveChains(e *end) {
	inbox := e.register(make([]byte, depth*inlineSize))
	for i := range depth {
		must(e.pair.Receive(i, inbox.sge(i*inlineSize, inlineSize)))
	}
	e.accept(nil)
	for i := range depth {
		length := expect(e.receives, i, nd.Success)
		wantBytes(inbox.bytes[i*inlineSize:][:length], chainedMessage(i))
	}
	e.awaitEnd(nd.ConnectionDisconnected)
}

func sendChains(e *end) {
	e.connect()
	for i, length := 0, 1; i < depth; length++ {
		last := min(i+length, depth) - 1
		for ; i < last; i++ {
			must(e.pair.Send(i, []nd.SGE{{Buffer: chainedMessage(i)}}, chained))
		}
		must(e.pair.Send(last, []nd.SGE{{Buffer: chainedMessage(last)}}, nd.OpInline))
		expect(e.requests, last, nd.Success)
		i++
	}
	must(e.connector.Disconnect(ctx))
}

// The shared receive queue is far shallower than the stream, so most Sends wait.
const srqDepth, srqMessages, srqRoom = 2, 60, 600_000

func srqMessage(i int) []byte { return pattern(i, []int{0, 8, 8, 57, 5000, srqRoom}[i%6]) }

func receiveOnSRQ(e *end) {
	shared := value(e.adapter.CreateSharedReceiveQueue(srq.Config{Depth: srqDepth}))
	e.pair = value(e.adapter.CreateQueuePairWithSrq(shared, e.config()))
	inbox := e.register(make([]byte, srqDepth*srqRoom))
	room := func(i int) []nd.SGE { return inbox.sge(i%srqDepth*srqRoom, srqRoom) }
	for i := range srqDepth {
		must(shared.Receive(i, room(i)))
	}
	e.accept(nil)
	for i := range srqMessages {
		length := expect(e.receives, i, nd.Success)
		wantBytes(room(i)[0].Buffer[:length], srqMessage(i))
		must(shared.Receive(i+srqDepth, room(i)))
	}
	must(e.pair.Send(nil, nil, 0))
	e.awaitEnd(nd.ConnectionDisconnected)
}

func sendToSRQ(e *end) {
	must(e.pair.Receive("done", nil))
	e.connect()
	for i := range srqMessages {
		data := srqMessage(i)
		must(e.pair.Send(i, e.register(append(data, 0)).sge(0, len(data)), 0))
	}
	for i := range srqMessages {
		expect(e.requests, i, nd.Success)
	}
	expect(e.receives, "done", nd.Success)
	must(e.connector.Disconnect(ctx))
}

// One Send in the middle of a chain is a byte longer than its Receive.
const chainLength, tooLong, messageSize = 12, 9, 8

func refuseLongSend(e *end) {
	inbox := e.register(make([]byte, chainLength*messageSize))
	for i := range chainLength {
		room := messageSize
		if i == tooLong {
			room--
		}
		must(e.pair.Receive(i, inbox.sge(i*messageSize, room)))
	}
	e.accept(nil)
	for i := range tooLong {
		length := expect(e.receives, i, nd.Success)
		wantBytes(inbox.bytes[i*messageSize:][:length], pattern(i, messageSize))
	}
	expect(e.receives, tooLong, nd.DataOverrun)
	for i := tooLong + 1; i < chainLength; i++ {
		expect(e.receives, i, nd.Canceled)
	}
	e.awaitEnd(nd.DataOverrun)
}

func sendTooMuch(e *end) {
	e.connect()
	for i := range chainLength {
		flags := chained
		if i == chainLength-1 {
			flags = nd.OpInline
		}
		must(e.pair.Send(i, []nd.SGE{{Buffer: pattern(i, messageSize)}}, flags))
	}
	if e.awaitsVerdict {
		expect(e.requests, tooLong, nd.DataError)
		for i := tooLong + 1; i < chainLength; i++ {
			expect(e.requests, i, nd.Canceled)
		}
	}
	e.awaitEnd(nd.DataError)
}

const exposedSize = 100

func refuseAccess(e *end) {
	exposed := e.register(make([]byte, exposedSize))
	must(e.pair.Receive("unused", nil))
	e.accept(encodeGrant(exposed.bytes, exposed.region.GetRemoteToken()))
	expect(e.receives, "unused", nd.Canceled)
	e.awaitEnd(nd.AccessViolation)
	wantBytes(exposed.bytes, pattern(1, exposedSize))
}

func useWrongToken(e *end, kind nd.RequestType) {
	address, token := decodeGrant(e.connect())
	good, other := e.register(pattern(1, exposedSize)), e.register(pattern(2, exposedSize))
	must(e.pair.Write("good", good.sge(0, exposedSize), address, token, 0))
	if kind == nd.RequestTypeRead {
		must(e.pair.Read("bad", other.sge(0, exposedSize), address, ^token, 0))
	} else {
		must(e.pair.Write("bad", other.sge(0, exposedSize), address, ^token, 0))
	}
	must(e.pair.Send("later", nil, nd.OpReadFence)) // Without the fence, the peer may take it before it refuses a Read.
	expect(e.requests, "good", nd.Success)
	if kind == nd.RequestTypeRead || e.awaitsVerdict {
		expect(e.requests, "bad", nd.AccessViolation)
		expect(e.requests, "later", nd.Canceled)
	}
	e.awaitEnd(nd.AccessViolation)
	wantBytes(other.bytes, pattern(2, exposedSize))
}

// The window covers a whole allocation, which shm lends to the client once it is used.
const windowSize, windowRounds = 1<<20 + 5, 5

func grantWindow(e *end) {
	block, window := e.register(value(mr.Alloc(windowSize))), value(e.adapter.CreateMemoryWindow())
	must(e.pair.Receive("written", nil))
	e.accept(nil)
	must(e.pair.Bind("bind", block.region, window, block.bytes, nd.OpAllowRead|nd.OpAllowWrite))
	must(e.pair.Send(nil, []nd.SGE{{Buffer: encodeGrant(block.bytes, window.GetRemoteToken())}}, nd.OpInline|nd.OpSilentSuccess))
	expect(e.requests, "bind", nd.Success)
	expect(e.receives, "written", nd.Success)
	must(e.pair.Invalidate("invalidate", window, 0))
	expect(e.requests, "invalidate", nd.Success)
	must(e.pair.Send(nil, nil, 0))
	e.awaitEnd(nd.AccessViolation)
	wantBytes(block.bytes, pattern(windowRounds-1, windowSize))
}

func useWindow(e *end) {
	grant, source, sink := e.register(make([]byte, grantSize)), e.register(make([]byte, windowSize)), e.register(make([]byte, windowSize))
	must(e.pair.Receive("grant", grant.sge(0, grantSize)))
	must(e.pair.Receive("invalidated", nil))
	e.connect()
	expect(e.receives, "grant", nd.Success)
	address, token := decodeGrant(grant.bytes)
	for i := range windowRounds {
		copy(source.bytes, pattern(i, windowSize))
		must(e.pair.Write(nil, source.sge(0, windowSize), address, token, nd.OpSilentSuccess))
		must(e.pair.Read(i, sink.sge(0, windowSize), address, token, 0))
		expect(e.requests, i, nd.Success)
		wantBytes(sink.bytes, source.bytes)
	}
	must(e.pair.Send("written", nil, 0))
	expect(e.requests, "written", nd.Success)
	expect(e.receives, "invalidated", nd.Success)
	must(e.pair.Write("late", grant.sge(0, grantSize), address, token, 0))
	if e.awaitsVerdict {
		expect(e.requests, "late", nd.AccessViolation)
	}
	e.awaitEnd(nd.AccessViolation)
}

const question, answer = "may I?", "not \x00 today"

func reject(e *end) {
	e.awaitRequest()
	wantBytes(value(e.connector.GetPrivateData()), []byte(question))
	must(e.connector.Reject([]byte(answer)))
}

func beRejected(e *end) {
	wantStatus(e.connector.Connect(ctx, e.pair, e.address, params([]byte(question))), nd.ConnectionRefused)
	wantBytes(value(e.connector.GetPrivateData()), []byte(answer))
}
