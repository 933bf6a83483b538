package iwarp

import (
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

const (
	maxPieces = 512 // in one write; the system allows 1024
	maxFrames = 512
)

// A batch is the frames of one write. Headers and small payloads are staged side
// by side, and large payloads stay where they are.
type batch struct {
	pieces        [][]byte // not yet written
	frames        []frame  // not yet written in full
	size, written int
	frameStart    int // where the first of frames begins

	staged, listed int // of staging: used, and already among the pieces

	staging    [2 * maxFrame]byte
	pieceStore [maxPieces][]byte
	frameStore [maxFrames]frame
}

type frame struct {
	end      int
	borrower *wv.Request // the request into whose memory it points, or nil
	endsSend bool
}

var batches = make(pool[batch], poolSize)

// reset empties the batch, and lets go of the memory that it pointed to.
func (b *batch) reset() {
	clear(b.pieceStore[:maxPieces-cap(b.pieces)+len(b.pieces)])
	clear(b.frameStore[:maxFrames-cap(b.frames)+len(b.frames)])
	b.pieces, b.frames = b.pieceStore[:0], b.frameStore[:0]
	b.size, b.written, b.frameStart, b.staged, b.listed = 0, 0, 0, 0, 0
}

// hasRoom reports whether any frame would fit, and immediate data after it.
func (b *batch) hasRoom() bool {
	const piecesPerFrame = 2*soft.MaxSge + 1
	return len(b.frames)+1 < maxFrames && len(b.pieces)+piecesPerFrame <= maxPieces && b.staged+maxFrame+immediateFrame <= len(b.staging)
}

// free returns the unused staging, of which grow then adds n bytes to the batch.
func (b *batch) free() []byte { return b.staging[b.staged:] }

func (b *batch) grow(n int) { b.staged, b.size = b.staged+n, b.size+n }

// stage adds a copy of a piece, and returns that.
func (b *batch) stage(piece []byte) []byte {
	staged := b.free()[:len(piece)]
	sglist.Copy(staged, piece, sglist.SharedSource)
	b.grow(len(piece))
	return staged
}

// borrow adds a piece without copying it.
func (b *batch) borrow(piece []byte) {
	b.listStaged()
	b.pieces, b.size = append(b.pieces, piece), b.size+len(piece)
}

func (b *batch) listStaged() {
	if b.listed < b.staged {
		b.pieces, b.listed = append(b.pieces, b.staging[b.listed:b.staged]), b.staged
	}
}

// advance drops n bytes that the socket took.
func (b *batch) advance(n int) {
	for b.written += n; n > 0; {
		if n < len(b.pieces[0]) {
			b.pieces[0] = b.pieces[0][n:]
			return
		}
		n, b.pieces = n-len(b.pieces[0]), b.pieces[1:]
	}
}

// popWritten removes and returns the first frame if all of it is written, or nil.
func (b *batch) popWritten() *frame {
	if len(b.frames) == 0 || b.frames[0].end > b.written {
		return nil
	}
	f := &b.frames[0]
	b.frames, b.frameStart = b.frames[1:], f.end
	return f
}
