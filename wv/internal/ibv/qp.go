//go:build linux

package ibv

import (
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/hardware"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

type queuePair struct {
	hardware.QueuePair
	device            *device
	sendCQ, receiveCQ *completionQueue
	shared            *sharedQueue // may be nil
	size              verbs.QPSize
	inline            *byte // where the owner keeps inline data

	// Lock guards the rest.
	qp       *deviceQP
	sender   *verbs.Sender
	receiver *verbs.Receiver

	reads, readLimit int  // only where Reads are counted
	muted            bool // requests wait for the peer's first message
	fatalEvent       bool // siw has raised one, which drain judges

	accepting *endpoint // while an Accept is under way
	endpoint  *endpoint // once connected
}

func (d *device) CreateQueuePair(config wv.QueuePairConfig) (wv.QueuePair, error) {
	q := newQueuePair(d, &config)
	qp, err := q.newDeviceQP()
	if err != nil {
		return nil, err
	}
	q.Lock.Lock()
	defer q.Lock.Unlock()
	q.use(qp)
	return q, nil
}

func newQueuePair(d *device, config *wv.QueuePairConfig) *queuePair {
	q := &queuePair{
		device: d, inline: config.InlineRoom,
		sendCQ: config.InitiatorCQ.(*completionQueue), receiveCQ: config.ReceiveCQ.(*completionQueue),
		size: verbs.QPSize{
			SendDepth: uint32(config.InitiatorDepth + hardware.MarkerSlots),
			SendSGE:   uint32(max(1, config.MaxInitiatorSge)),
			Inline:    uint32(config.InlineSize),
		},
	}
	if q.shared, _ = config.SRQ.(*sharedQueue); q.shared == nil {
		q.size.ReceiveDepth, q.size.ReceiveSGE = uint32(max(1, config.ReceiveDepth)), uint32(max(1, config.MaxReceiveSge))
	}
	q.Init(q, config)
	d.traits.requireSignals(&q.SignalFrom)
	return q
}

// use sends requests to qp from now on.
func (q *queuePair) use(qp *deviceQP) {
	q.qp = qp
	q.sender = qp.NewSender(&qp.pins, min(int(q.size.SendDepth), q.device.traits.batchLimit()), int(q.size.SendSGE))
	if q.device.traits.software() {
		q.sender.UseDoorbellCommand()
	}
	qp.pins.Pin(&q.Sends.At(0).SGList[:1][0]) // and with it the SGEs of every slot
	if q.inline != nil {
		qp.pins.Pin(q.inline)
	}
	if q.shared == nil {
		q.receiver = qp.NewReceiver(&qp.pins, q.device.traits.minReceiveSGE(), int(q.size.ReceiveSGE))
	}
	q.Use(qp.completions)
}

func (q *queuePair) Close() error {
	q.Lock.Lock()
	qp := q.qp
	q.qp = nil
	q.Lock.Unlock()
	return qp.life.close()
}

func (q *queuePair) Status() wv.QueuePairStatus {
	status := q.QueuePair.Status()
	if q.qp != nil {
		status.Number = q.qp.Number
	}
	return status
}
