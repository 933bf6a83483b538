package adapter

import (
	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/nd"
)

// QueryDevice returns the device's versions, how many objects of each kind it can hold, and
// how many Reads all of its queue pairs can serve together. ND2's Query has no fields for
// these.
func (a *Adapter) QueryDevice() (nd.DeviceInfo, error) {
	return query(a, "QueryDevice", func() (nd.DeviceInfo, error) { return a.inner.Device.DeviceInfo(), nil })
}

// QueryPort returns the present attributes of the device's port. A software
// provider has none, and reports [nd.NotSupported].
func (a *Adapter) QueryPort() (nd.PortInfo, error) {
	return query(a, "QueryPort", func() (nd.PortInfo, error) { return a.inner.Device.Port() })
}

// QueryCounters returns the adapter's running totals. A device's may lag by some
// milliseconds.
func (a *Adapter) QueryCounters() (nd.Counters, error) {
	return query(a, "QueryCounters", func() (nd.Counters, error) { return a.inner.Device.Counters() })
}

// Connections returns the Stats of each queue pair of the adapter that is not closed, oldest
// first. That includes those whose connection has not begun, or has ended.
func (a *Adapter) Connections() ([]nd.QueuePairStats, error) {
	return query(a, "Connections", func() (all []nd.QueuePairStats, _ error) {
		for _, pair := range queue.PairsOf(a.inner) {
			all = append(all, pair.Stats())
		}
		return all, nil
	})
}

func query[T any](a *Adapter, op string, ask func() (T, error)) (answer T, err error) {
	if a.isMissing() {
		return answer, fault.Missing(op, "adapter")
	}
	err = a.inner.Use(func() error {
		answer, err = ask()
		return err
	})
	return answer, fault.In(op, err)
}
