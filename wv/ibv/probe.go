//go:build linux

package ibv

import (
	"sort"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/ibv/internal/verbs"
)

const (
	// inlineCeiling bounds the search for the inline limit.
	inlineCeiling = 1024
	// inlineThreshold is about what a card takes in one write to its doorbell page.
	inlineThreshold = 256
)

// probe finds what no attribute tells, by creating queues. It lowers the
// reported limits until one queue pair can have them all: on cards, wider
// requests leave room for fewer.
func (d *device) probe(info *nd.AdapterInfo, depths bool) error {
	cq, err := d.context.CreateCQ(1, nil, 0)
	if err != nil {
		return d.cannot("create a completion queue", err)
	}
	defer cq.Destroy() //nolint:errcheck // else it goes with the context
	if cq.Resize(int(cq.Capacity)+1) == nil {
		info.AdapterFlags |= nd.AdapterCQResize
	}
	t := trial{pd: d.pd, cq: cq, size: verbs.QPSize{SendDepth: 1, ReceiveDepth: 1, SendSGE: 1, ReceiveSGE: 1}}
	if err := t.run(); err != nil {
		return d.cannot("create a queue pair", err)
	}
	if t.inOrder {
		info.AdapterFlags |= nd.AdapterInOrderDMA
	}
	info.MaxInitiatorSge = t.widen(&t.size.SendSGE, info.MaxInitiatorSge)
	info.MaxReceiveSge = t.widen(&t.size.ReceiveSGE, info.MaxReceiveSge)
	info.MaxInlineDataSize = t.findInlineLimit()
	info.MaxReadSge = min(info.MaxReadSge, info.MaxInitiatorSge)
	info.InlineRequestThreshold = min(info.MaxInlineDataSize, inlineThreshold)
	if depths {
		info.MaxInitiatorQueueDepth = t.deepen(&t.size.SendDepth, info.MaxInitiatorQueueDepth+markerSlots) - markerSlots
		info.MaxReceiveQueueDepth = t.deepen(&t.size.ReceiveDepth, info.MaxReceiveQueueDepth)
	}
	return nil
}

// A trial grows a queue pair's size, one field at a time.
type trial struct {
	pd      *verbs.PD
	cq      *verbs.CQ
	size    verbs.QPSize
	granted verbs.QPSize // by the last run that worked
	inOrder bool
}

func (t *trial) run() error {
	qp, granted, err := t.pd.CreateQP(t.cq, t.cq, nil, t.size)
	if err != nil {
		return err
	}
	t.granted, t.inOrder = granted, qp.WritesInOrder()
	return qp.Destroy()
}

// widen raises a field to the highest value that works, up to limit.
func (t *trial) widen(field *uint32, limit int) int {
	fails := func(value int) bool {
		*field = uint32(value)
		return t.run() != nil
	}
	if works := int(*field); fails(limit) {
		*field = uint32(works + sort.Search(limit-works-1, func(i int) bool { return fails(works + i + 1) }))
	}
	return int(*field)
}

// findInlineLimit starts from the room that the SGEs take anyway. That is often
// all there is, and rxe logs every failure of a search.
func (t *trial) findInlineLimit() int {
	free := t.granted.Inline
	if t.size.Inline = free + 1; t.run() == nil {
		return t.widen(&t.size.Inline, max(inlineCeiling, int(t.size.Inline)))
	}
	t.size.Inline = 0
	return t.widen(&t.size.Inline, int(free))
}

// deepen is widen for depths, which come in powers of two and are slow to try.
func (t *trial) deepen(field *uint32, limit int) int {
	*field = uint32(limit)
	for *field > 1 && t.run() != nil {
		*field /= 2
	}
	return int(*field)
}
