package iwarp

// maxWaiting bounds the frames that are set aside behind a Send that lacks a
// Receive, so that the responses to our Reads can pass them.
const maxWaiting = 4 << 20

// waitingFrames are whole frames that were read, and could not be acted on yet.
type waitingFrames struct {
	first, last *frameChunk
	size        int
}

type frameChunk struct {
	frames     [2 * maxFrame]byte
	start, end int
	next       *frameChunk
}

var frameChunks = make(pool[frameChunk], poolSize)

func (w *waitingFrames) isEmpty() bool { return w.first == nil }

// add copies a frame to the end.
func (w *waitingFrames) add(frame []byte) {
	if w.isEmpty() || len(frame) > len(w.last.frames)-w.last.end {
		chunk := frameChunks.get()
		chunk.start, chunk.end, chunk.next = 0, 0, nil
		if w.isEmpty() {
			w.first = chunk
		} else {
			w.last.next = chunk
		}
		w.last = chunk
	}
	w.last.end += copy(w.last.frames[w.last.end:], frame)
	w.size += len(frame)
}

// oldest returns bytes that start with the oldest frame.
func (w *waitingFrames) oldest() []byte { return w.first.frames[w.first.start:w.first.end] }

// drop removes the first size bytes of oldest.
func (w *waitingFrames) drop(size int) {
	chunk := w.first
	chunk.start, w.size = chunk.start+size, w.size-size
	if chunk.start < chunk.end {
		return
	}
	if chunk == w.last {
		w.last = nil
	}
	w.first, chunk.next = chunk.next, nil
	frameChunks.put(chunk)
}

func (w *waitingFrames) clear() {
	for !w.isEmpty() {
		w.drop(len(w.oldest()))
	}
}
