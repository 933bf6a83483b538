package iwarp

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// A terminateCode is the layer, the error type and the error code of a Terminate
// message, in 4, 4 and 8 bits (RFC 5040 section 4.8).
type terminateCode uint16

const (
	codeLocalCatastrophe terminateCode = 0x0000

	codeBadKey           terminateCode = 0x0100
	codeOutOfBounds      terminateCode = 0x0101
	codeNoRights         terminateCode = 0x0102
	codeWrongStream      terminateCode = 0x0103
	codeWraps            terminateCode = 0x0104
	codeCannotInvalidate terminateCode = 0x0109

	codeRDMAPVersion       terminateCode = 0x0205
	codeUnexpectedOpcode   terminateCode = 0x0206
	codeStreamCatastrophe  terminateCode = 0x0207
	codeGlobalCatastrophe  terminateCode = 0x0208
	codeCannotInvalidateOp terminateCode = 0x0209

	codeDDPCatastrophe terminateCode = 0x1000

	codeTaggedBadKey      terminateCode = 0x1100
	codeTaggedOutOfBounds terminateCode = 0x1101
	codeTaggedWrongStream terminateCode = 0x1102
	codeTaggedWraps       terminateCode = 0x1103
	codeTaggedVersion     terminateCode = 0x1104

	codeBadQueue        terminateCode = 0x1201
	codeNoBuffer        terminateCode = 0x1202
	codeBadNumber       terminateCode = 0x1203
	codeBadOffset       terminateCode = 0x1204
	codeTooLong         terminateCode = 0x1205
	codeUntaggedVersion terminateCode = 0x1206

	codeBadCRC          terminateCode = 0x2002
	codeBadMarker       terminateCode = 0x2003
	codeBadHello        terminateCode = 0x2004
	codeMPACatastrophe  terminateCode = 0x2005
	codeInsufficientIRD terminateCode = 0x2006
	codeNoMatchingRTR   terminateCode = 0x2007
)

var terminateCodes = map[terminateCode]struct {
	refusal soft.Refusal
	name    string
}{
	codeLocalCatastrophe:   {soft.LocalFault, "RDMAP local catastrophic error"},
	codeBadKey:             {soft.BadToken, "RDMAP invalid STag"},
	codeOutOfBounds:        {soft.OutOfBounds, "RDMAP base or bounds violation"},
	codeNoRights:           {soft.NoRights, "RDMAP access rights violation"},
	codeWrongStream:        {soft.WrongPair, "RDMAP STag not associated with the stream"},
	codeWraps:              {soft.AddressWraps, "RDMAP offset wrap"},
	codeCannotInvalidate:   {soft.CannotInvalidate, "RDMAP STag cannot be invalidated"},
	codeRDMAPVersion:       {soft.Malformed, "invalid RDMAP version"},
	codeUnexpectedOpcode:   {soft.Malformed, "unexpected RDMAP opcode"},
	codeStreamCatastrophe:  {soft.Malformed, "RDMAP catastrophic error on the stream"},
	codeGlobalCatastrophe:  {soft.LocalFault, "RDMAP global catastrophic error"},
	codeCannotInvalidateOp: {soft.CannotInvalidate, "RDMAP STag cannot be invalidated"},
	codeDDPCatastrophe:     {soft.BadReceive, "DDP local catastrophic error"},
	codeTaggedBadKey:       {soft.BadToken, "DDP invalid STag"},
	codeTaggedOutOfBounds:  {soft.OutOfBounds, "DDP base or bounds violation"},
	codeTaggedWrongStream:  {soft.WrongPair, "DDP STag not associated with the stream"},
	codeTaggedWraps:        {soft.AddressWraps, "DDP offset wrap"},
	codeTaggedVersion:      {soft.Malformed, "invalid DDP version"},
	codeBadQueue:           {soft.Malformed, "DDP invalid queue number"},
	codeNoBuffer:           {soft.NoReceive, "DDP no buffer available"},
	codeBadNumber:          {soft.Malformed, "DDP message number out of range"},
	codeBadOffset:          {soft.Malformed, "DDP invalid message offset"},
	codeTooLong:            {soft.TooLong, "DDP message too long for the buffer"},
	codeUntaggedVersion:    {soft.Malformed, "invalid DDP version"},
	codeBadCRC:             {soft.Malformed, "MPA CRC error"},
	codeBadMarker:          {soft.Malformed, "MPA marker and length mismatch"},
	codeBadHello:           {soft.Malformed, "invalid MPA request or reply"},
	codeMPACatastrophe:     {soft.LocalFault, "MPA local catastrophic error"},
	codeInsufficientIRD:    {soft.TooManyReads, "MPA insufficient inbound read resources"},
	codeNoMatchingRTR:      {soft.Malformed, "MPA no matching ready signal"},
}

const (
	layerRDMAP = 0

	typeOfMemory  = 1 // RDMAP's remote protection error, and DDP's tagged buffer error
	typeOfMessage = 2 // RDMAP's remote operation error, and DDP's untagged buffer error
)

func (c terminateCode) layer() uint8     { return uint8(c >> 12) }
func (c terminateCode) errorType() uint8 { return uint8(c>>8) & 0xf }

func (c terminateCode) String() string {
	name := "an unlisted error"
	if known, ok := terminateCodes[c]; ok {
		name = known.name
	}
	return fmt.Sprintf("%s; Terminate layer %d, type %d, code %d", name, c.layer(), c.errorType(), uint8(c))
}

// mayQuote reports whether a Terminate with this code has room for the header of s.
// Decoders such as Wireshark's take the header's size from the error type.
func (c terminateCode) mayQuote(s *segment) bool {
	return c.errorType() == typeOfMemory || c.errorType() == typeOfMessage && !s.control.tagged()
}

// codeFor returns the code for one of the engine's refusals. DDP answers for the
// placement of a Write, and RDMAP for the source of a Read and the word of an atomic.
func codeFor(refusal soft.Refusal, ofRead bool) terminateCode {
	codes := map[soft.Refusal][2]terminateCode{
		soft.Malformed:          {codeStreamCatastrophe, codeStreamCatastrophe},
		soft.NoReceive:          {codeNoBuffer, codeNoBuffer},
		soft.TooManyReads:       {codeNoBuffer, codeNoBuffer},
		soft.TooLong:            {codeTooLong, codeTooLong},
		soft.BadReceive:         {codeDDPCatastrophe, codeDDPCatastrophe},
		soft.BadToken:           {codeTaggedBadKey, codeBadKey},
		soft.WrongPair:          {codeTaggedWrongStream, codeWrongStream},
		soft.NoRights:           {codeNoRights, codeNoRights},
		soft.Unmapped:           {codeNoRights, codeNoRights},
		soft.OutOfBounds:        {codeTaggedOutOfBounds, codeOutOfBounds},
		soft.AddressWraps:       {codeTaggedWraps, codeWraps},
		soft.UnexpectedResponse: {codeTaggedOutOfBounds, codeTaggedOutOfBounds},
		soft.CannotInvalidate:   {codeCannotInvalidate, codeCannotInvalidate},
	}[refusal]
	if ofRead {
		return codes[1]
	}
	return codes[0]
}

// After the code, flags say what the message quotes of the offending segment.
const (
	quotesLength = 0x8000
	quotesDDP    = 0x4000
	quotesRDMAP  = 0x2000

	terminateHeaderSize = 4
)

// appendTerminate appends a whole frame. The offender may be nil.
func appendTerminate(b []byte, code terminateCode, offender *segment, crc bool) []byte {
	frame := make([]byte, untaggedSize+terminateHeaderSize+readRequestSize+2*crcSize)
	body := frame[untaggedSize:]
	s, quotes := newSegment(opTerminate), uint16(0)
	s.control, s.number, s.payload = s.control|lastBit, 1, terminateHeaderSize
	if offender != nil && code.mayQuote(offender) {
		quotes = quotesLength | quotesDDP
		size := offender.put(body[terminateHeaderSize:])
		if size == readRequestSize && code.layer() == layerRDMAP {
			quotes |= quotesRDMAP
		} else {
			size = min(size, untaggedSize)
		}
		s.payload += size
	}
	binary.BigEndian.PutUint16(body, uint16(code))
	binary.BigEndian.PutUint16(body[2:], quotes)
	size := s.put(frame) + s.payload
	size += putTrailer(frame[size:], size, crc32.Checksum(frame[:size], castagnoli), crc)
	return append(b, frame[:size]...)
}

// parseTerminate reads the payload of a Terminate. The offender may be nil.
func parseTerminate(payload []byte) (code terminateCode, offender *segment) {
	code, quotes := undoSiwLayout(terminateCode(binary.BigEndian.Uint16(payload)), binary.BigEndian.Uint16(payload[2:]))
	quoted := payload[terminateHeaderSize:]
	if quotes&(quotesDDP|quotesRDMAP) != 0 && len(quoted) >= controlSize && len(quoted) >= min(controlOf(quoted).headerSize(), untaggedSize) {
		offender = new(segment)
		offender.parse(quoted)
	}
	return code, offender
}

func (c terminateCode) swapped() terminateCode { return c>>4&0x0f00 | c<<4&0xf000 | c&0xff }

// undoSiwLayout repairs a Terminate of Linux's siw, which on little-endian hosts
// swaps the layer with the type, and has the flags at the other end of their byte.
func undoSiwLayout(code terminateCode, quotes uint16) (terminateCode, uint16) {
	const flags = quotesLength | quotesDDP | quotesRDMAP
	swapped := code.swapped()
	mirrored := uint16(bits.Reverse8(uint8(quotes>>8))) << 8
	_, known := terminateCodes[code]
	_, swapIsKnown := terminateCodes[swapped]
	if quotes&flags == 0 && swapIsKnown && (!known || mirrored&flags != 0) {
		return swapped, mirrored
	}
	return code, quotes
}

// terminated ends the connection over a peer's Terminate.
func (l *link) terminated(payload []byte) {
	if len(payload) < terminateHeaderSize {
		l.Ending.Refused(soft.Malformed, nil, " (its Terminate has no code)")
		return
	}
	code, offender := parseTerminate(payload)
	if l.tx.hasExtended && offender == nil && code == codeUnexpectedOpcode.swapped() {
		code = codeUnexpectedOpcode // from siw; as it stands, the code would belong to the handshake
	}
	refusal := terminateCodes[code].refusal
	switch {
	case code == codeUnexpectedOpcode && l.tx.hasExtended && (offender == nil || offender.control.op() > opTerminate):
		refusal = soft.UnknownRequest
	case offender == nil:
	case offender.control.op() == opReadResponse && refusal != soft.Malformed:
		refusal = soft.UnexpectedResponse
	case offender.control.op().queue() == readQueue && refusal == soft.NoReceive:
		refusal = soft.TooManyReads
	}
	l.Ending.Refused(refusal, l.culprit(offender), " ("+code.String()+")")
}

// culprit returns the outstanding request that a segment was part of, or nil.
func (l *link) culprit(offender *segment) *wv.Request {
	if offender == nil {
		return nil
	}
	op, r := offender.control.op(), l.Requester.InTransit(l.tx.offset > 0)
	switch {
	case op == opReadRequest && offender.read.sinkKey != 0: // siw misquotes the number
		return l.Requester.OutstandingRead(readsBetween(sinkKey(l.rx.responses+1), offender.read.sinkKey))
	case op.queue() == readQueue:
		return l.Requester.OutstandingRead(offender.number - (l.rx.responses + 1))
	case r == nil:
	case (op.isSend() && r.Op == wv.OpSend || op.isImmediate() && r.Op == wv.OpWriteWithImmediate) && offender.number == l.tx.sendsDone+1:
		return r
	case op == opWrite && r.Op != wv.OpSend && offender.key == r.RemoteKey && offender.offset-r.RemoteAddress <= uint64(r.Length):
		return r
	}
	return nil
}
