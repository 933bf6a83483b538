//go:build linux

package ibv

import (
	"sort"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

const (
	// inlineCeiling bounds the search for the inline limit.
	inlineCeiling = 1024
	// inlineThreshold is about what a card takes in one write to its doorbell page.
	inlineThreshold = 256
	// ampleDepth is the depth of a send queue that matters more than the width of its requests.
	ampleDepth = 4096
)

var smallestSize = verbs.QPSize{SendDepth: 1, ReceiveDepth: 1, SendSGE: 1, ReceiveSGE: 1}

// probeSizes lowers the reported limits until one queue pair can have them all:
// on cards, wider requests leave room for fewer.
func (d *device) probeSizes(cq *verbs.CQ, info *nd.AdapterInfo, depths bool) error {
	t := trial{pd: d.pd, cq: cq, size: smallestSize}
	if err := t.run(); err != nil {
		return err
	}
	t.widen(&t.size.SendSGE, uint32(info.MaxInitiatorSge))
	t.widen(&t.size.ReceiveSGE, uint32(info.MaxReceiveSge))
	if !d.traits.ignoresInline {
		t.widenInline()
	}
	if t.shortage != nil { // of a page or two, so no queue pair would fit
		return t.shortage
	}
	if depths {
		t.deepenSends(uint32(info.MaxInitiatorQueueDepth + hardware.MarkerSlots))
		t.deepen(&t.size.ReceiveDepth, uint32(info.MaxReceiveQueueDepth))
		info.MaxInitiatorQueueDepth, info.MaxReceiveQueueDepth = int(t.size.SendDepth)-hardware.MarkerSlots, int(t.size.ReceiveDepth)
	}
	info.MaxInitiatorSge, info.MaxReceiveSge, info.MaxInlineDataSize = int(t.size.SendSGE), int(t.size.ReceiveSGE), int(t.size.Inline)
	info.MaxReadSge = min(info.MaxReadSge, info.MaxInitiatorSge)
	info.InlineRequestThreshold = min(info.MaxInlineDataSize, inlineThreshold)
	return nil
}

// A trial grows a queue pair's size, one field at a time. Between its steps, the size fits.
type trial struct {
	pd       *verbs.PD
	cq       *verbs.CQ
	size     verbs.QPSize
	granted  verbs.QPSize // by the last run that worked
	shortage error        // the last failure for want of memory
}

func (t *trial) run() error {
	qp, granted, err := t.pd.CreateQP(t.cq, t.cq, nil, t.size)
	if err != nil {
		return err
	}
	t.granted = granted
	return qp.Destroy()
}

// fits reports whether the card can have the size. Libraries check a size before
// its rings are pinned, so one that only lacks memory fits. Some drivers grant less
// inline room than was asked for, or none, instead of failing.
func (t *trial) fits() bool {
	err := t.run()
	if isShortage(err) {
		t.shortage = err
		return true
	}
	return err == nil && t.granted.Inline >= t.size.Inline
}

// widen raises a field to the highest value that fits, up to limit.
func (t *trial) widen(field *uint32, limit uint32) {
	fails := func(value uint32) bool {
		*field = value
		return !t.fits()
	}
	if least := *field; least < limit && fails(limit) {
		*field = least + uint32(sort.Search(int(limit-least-1), func(i int) bool { return fails(least + uint32(i) + 1) }))
	}
}

// widenInline starts from the room that the SGEs take anyway. That is often
// all there is, and rxe logs every failure of a search.
func (t *trial) widenInline() {
	free := t.granted.Inline
	if t.size.Inline = free + 1; t.fits() {
		t.widen(&t.size.Inline, inlineCeiling)
		return
	}
	t.size.Inline = 0
	t.widen(&t.size.Inline, free)
}

// deepen is widen for depths, which come in powers of two and are slow to try.
func (t *trial) deepen(field *uint32, limit uint32) {
	least := *field
	for *field = limit; *field > least && !t.fits(); {
		*field = max(least, *field/2)
	}
}

// deepenSends lowers the SGE count and inline size just enough for the send queue to reach
// ampleDepth.
func (t *trial) deepenSends(limit uint32) {
	widest := t.size
	t.size.SendSGE, t.size.Inline = 1, 0
	t.deepen(&t.size.SendDepth, min(limit, ampleDepth))
	t.widen(&t.size.SendSGE, widest.SendSGE)
	t.widen(&t.size.Inline, widest.Inline)
	t.deepen(&t.size.SendDepth, limit)
}
