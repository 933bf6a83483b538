package shm

import (
	"github.com/netdirect-go/netdirect/wv/internal/sglist"
	"github.com/netdirect-go/netdirect/wv/internal/soft"
)

// placeRDMA acts on a fragment of anything but a Send, in any version, and reports whether it is
// done with. Body starts with the kind's parameters, and of h only the kind and the flags count.
func (l *link) placeRDMA(h header, body *[bodySize]byte, data []byte) bool {
	switch h.kind() {
	case kindWrite:
		return l.placeWrite(parseTarget(body), data, h)
	case kindRead:
		source := parseTarget(body)
		l.lend(source.Key)
		l.reads++
		return l.pair.QueueRead(soft.Response{Source: source, Number: l.reads}, false)
	case kindResponse:
		sink := l.pair.PlaceResponse(uint64(l.pair.ResponseOffset()), len(data), h&lastFlag != 0)
		if sink == nil {
			return false
		}
		sink.CopyFrom(data, h.copyMode())
		if h&lastFlag != 0 {
			l.responses++
			l.pair.Responded()
		}
		return true
	}
	return l.placeExtension(h, body, data)
}

// placeWrite checks all that is left of the Write, so one that is refused changes nothing.
func (l *link) placeWrite(target soft.Target, data []byte, h header) bool {
	if len(data) > target.Length {
		l.malformed("a fragment of %d bytes belongs to a Write with %d left", len(data), target.Length)
		return false
	}
	sink := l.pair.PlaceWrite(target)
	if sink == nil {
		return false
	}
	sink.CopyFrom(data, h.copyMode())
	l.pair.Written(len(data), h&lastFlag != 0)
	if h&lastFlag != 0 {
		l.messages++
		l.lend(target.Key)
	}
	return true
}

func (h header) copyMode() sglist.Mode {
	if h&uncachedFlag != 0 {
		return sglist.Uncached
	}
	return sglist.Prefetch
}
