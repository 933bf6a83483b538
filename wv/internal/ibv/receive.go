//go:build linux

package ibv

import (
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

func (q *queuePair) PostReceive() {
	for r, id := q.NextReceive(); r != nil; r, id = q.NextReceive() {
		if outcome := q.device.postReceive(q.receiver, r, id); outcome != verbs.Posted {
			q.refused(outcome)
			return
		}
		q.Receives.Started++
	}
}

func (d *device) postReceive(receiver *verbs.Receiver, r *wv.Request, id hardware.WorkID) verbs.Outcome {
	count := copySGEs(receiver.SGEs, r.SGList)
	if count == 0 && d.traits.siw { // which refuses a Receive without any
		count = 1
	}
	return receiver.Post(uint64(id), count)
}

// copySGEs leaves out empty SGEs, which some devices read as 2 GiB, and returns the count of the others.
func copySGEs(to []verbs.SGE, from []wv.SGE) (count int) {
	to[0] = verbs.SGE{} // irdma reads the first whatever the count
	for _, sge := range from {
		if sge.Length > 0 {
			to[count].Address, to[count].Length, to[count].Key = sge.Address, sge.Length, uint32(sge.Key)
			count++
		}
	}
	return count
}
