package adapter

import (
	"cmp"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/connect"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
)

// What a zero in a Config means, unless the adapter's limit is lower.
const (
	defaultCompletionDepth = 1024
	defaultSharedDepth     = 256
	defaultPairDepth       = 64
	defaultSge             = 4
)

// A checker keeps the first error among the fields of a Config.
type checker struct{ err error }

// field returns value, or fallback for zero, and checks it against limit.
func (c *checker) field(status nd.Status, name string, value, fallback, limit int) int {
	if c.err == nil {
		c.err = fault.Range(status, name, value, 0, limit)
	}
	return cmp.Or(value, min(fallback, limit))
}

func (c *checker) own(status nd.Status, name string, own bool) {
	if c.err == nil && !own {
		c.err = fault.Foreign(status, name)
	}
}

// CreateCompletionQueue creates a completion queue. Here and in the other Create
// methods, the status of a wrong field is the InvalidParameterN that ND2 gives it.
func (a *Adapter) CreateCompletionQueue(config cq.Config) (*cq.CompletionQueue, error) {
	const op = "CreateCompletionQueue"
	if a.isMissing() {
		return nil, fault.Missing(op, "adapter")
	}
	var check checker
	depth := check.field(nd.InvalidParameter3, "Depth", config.Depth, defaultCompletionDepth, a.inner.Info.MaxCompletionQueueDepth)
	if check.err != nil {
		return nil, fault.In(op, check.err)
	}
	created, err := queue.NewCompletionQueue(a.inner, depth, config.Affinity)
	return (*cq.CompletionQueue)(created), fault.In(op, err)
}

// CreateSharedReceiveQueue creates a shared receive queue.
func (a *Adapter) CreateSharedReceiveQueue(config srq.Config) (*srq.SharedReceiveQueue, error) {
	const op = "CreateSharedReceiveQueue"
	if a.isMissing() {
		return nil, fault.Missing(op, "adapter")
	}
	info := &a.inner.Info
	var check checker
	if info.MaxSharedReceiveQueueDepth == 0 {
		check.err = fault.New(nd.NotSupported, "the device has no shared receive queues")
	}
	depth := check.field(nd.InvalidParameter3, "Depth", config.Depth, defaultSharedDepth, info.MaxSharedReceiveQueueDepth)
	maxSge := check.field(nd.InvalidParameter4, "MaxRequestSge", config.MaxRequestSge, defaultSge, info.MaxReceiveSge)
	if threshold := config.NotifyThreshold; check.err == nil && (threshold < 0 || threshold > depth) {
		check.err = fault.New(nd.InvalidParameter5, "NotifyThreshold is %d, outside 0 to the depth of %d", threshold, depth)
	}
	if check.err != nil {
		return nil, fault.In(op, check.err)
	}
	created, err := queue.NewSharedReceiveQueue(a.inner, depth, maxSge, config.NotifyThreshold)
	return (*srq.SharedReceiveQueue)(created), fault.In(op, err)
}

// CreateQueuePair creates a queue pair with a receive queue of its own.
func (a *Adapter) CreateQueuePair(config qp.Config) (*qp.QueuePair, error) {
	if a.isMissing() {
		return nil, fault.Missing("CreateQueuePair", "adapter")
	}
	info := &a.inner.Info
	var check checker
	c := a.pairConfig(&check, config)
	c.ReceiveDepth = check.field(nd.InvalidParameter5, "ReceiveQueueDepth", config.ReceiveQueueDepth, defaultPairDepth, info.MaxReceiveQueueDepth)
	c.InitiatorDepth = check.field(nd.InvalidParameter6, "InitiatorQueueDepth", config.InitiatorQueueDepth, defaultPairDepth, info.MaxInitiatorQueueDepth)
	c.MaxReceiveSge = check.field(nd.InvalidParameter7, "MaxReceiveRequestSge", config.MaxReceiveRequestSge, defaultSge, info.MaxReceiveSge)
	c.MaxInitiatorSge = check.field(nd.InvalidParameter8, "MaxInitiatorRequestSge", config.MaxInitiatorRequestSge, defaultSge, info.MaxInitiatorSge)
	c.InlineSize = check.field(nd.InvalidParameter9, "InlineDataSize", config.InlineDataSize, 0, info.MaxInlineDataSize)
	return a.createPair("CreateQueuePair", check, c)
}

// CreateQueuePairWithSrq creates a queue pair that takes its Receives from shared.
func (a *Adapter) CreateQueuePairWithSrq(shared *srq.SharedReceiveQueue, config qp.Config) (*qp.QueuePair, error) {
	if a.isMissing() {
		return nil, fault.Missing("CreateQueuePairWithSrq", "adapter")
	}
	info := &a.inner.Info
	var check checker
	c := a.pairConfig(&check, config)
	c.SRQ = (*queue.SharedReceiveQueue)(shared)
	check.own(nd.InvalidParameter4, "the shared receive queue", c.SRQ != nil && c.SRQ.Adapter() == a.inner)
	c.InitiatorDepth = check.field(nd.InvalidParameter6, "InitiatorQueueDepth", config.InitiatorQueueDepth, defaultPairDepth, info.MaxInitiatorQueueDepth)
	c.MaxInitiatorSge = check.field(nd.InvalidParameter7, "MaxInitiatorRequestSge", config.MaxInitiatorRequestSge, defaultSge, info.MaxInitiatorSge)
	c.InlineSize = check.field(nd.InvalidParameter8, "InlineDataSize", config.InlineDataSize, 0, info.MaxInlineDataSize)
	return a.createPair("CreateQueuePairWithSrq", check, c)
}

// pairConfig returns what both kinds of queue pair have in common.
func (a *Adapter) pairConfig(check *checker, config qp.Config) queue.PairConfig {
	receive, initiator := (*queue.CompletionQueue)(config.ReceiveCQ), (*queue.CompletionQueue)(config.InitiatorCQ)
	check.own(nd.InvalidParameter2, "ReceiveCQ", receive != nil && receive.Adapter() == a.inner)
	check.own(nd.InvalidParameter3, "InitiatorCQ", initiator != nil && initiator.Adapter() == a.inner)
	return queue.PairConfig{
		ReceiveCQ: receive, InitiatorCQ: initiator, Context: config.Context,
		MaxReadSge: a.inner.Info.MaxReadSge, MaxTransferLength: a.inner.Info.MaxTransferLength,
	}
}

func (a *Adapter) createPair(op string, check checker, config queue.PairConfig) (*qp.QueuePair, error) {
	if check.err != nil {
		return nil, fault.In(op, check.err)
	}
	created, err := queue.NewPair(a.inner, config)
	return (*qp.QueuePair)(created), fault.In(op, err)
}

// CreateMemoryRegion creates a region that holds no buffer yet.
func (a *Adapter) CreateMemoryRegion() (*mr.MemoryRegion, error) {
	if a.isMissing() {
		return nil, fault.Missing("CreateMemoryRegion", "adapter")
	}
	created, err := memory.NewRegion(a.inner)
	return (*mr.MemoryRegion)(created), fault.In("CreateMemoryRegion", err)
}

// CreateMemoryWindow creates an unbound window.
func (a *Adapter) CreateMemoryWindow() (*mr.MemoryWindow, error) {
	if a.isMissing() {
		return nil, fault.Missing("CreateMemoryWindow", "adapter")
	}
	created, err := memory.NewWindow(a.inner)
	return (*mr.MemoryWindow)(created), fault.In("CreateMemoryWindow", err)
}

// CreateConnector creates a connector, for either end of one connection.
func (a *Adapter) CreateConnector() (*cm.Connector, error) {
	if a.isMissing() {
		return nil, fault.Missing("CreateConnector", "adapter")
	}
	created, err := connect.NewConnector(a.inner)
	return (*cm.Connector)(created), fault.In("CreateConnector", err)
}

// CreateListener creates a listener that is not bound yet.
func (a *Adapter) CreateListener() (*cm.Listener, error) {
	if a.isMissing() {
		return nil, fault.Missing("CreateListener", "adapter")
	}
	created, err := connect.NewListener(a.inner)
	return (*cm.Listener)(created), fault.In("CreateListener", err)
}
