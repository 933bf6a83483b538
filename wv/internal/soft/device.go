package soft

import (
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/netdirect-go/netdirect/internal/base/addrspace"
	"github.com/netdirect-go/netdirect/internal/base/netif"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

// The limits of a software adapter. Private data is held to InfiniBand's, so that
// a program tested here fits any card.
const (
	MaxSge            = 32
	MaxReadLimit      = 128
	MaxTransferLength = 1 << 30
	MaxCallerData     = 56
	MaxCalleeData     = 148

	maxQueueDepth      = 1 << 14
	maxSharedDepth     = 1 << 17
	maxCompletionDepth = 1 << 22
	maxInline          = 1024
	maxRegistration    = 1 << 46

	// defaultReceiveWait is how long a Send waits for a Receive, as RNR retries would.
	defaultReceiveWait = time.Second
)

// Traits are what differs between the providers.
type Traits struct {
	// ID tells the providers' adapter IDs apart.
	ID uint8
	// MaxPolled is how many links a poll can afford to look at.
	MaxPolled int
	// CheckEvents serves the device's sleeping links that have events, without waiting,
	// and reports whether there were any. A poller calls it once in EventInterval
	// polls, since no other goroutine may get to run.
	CheckEvents   func() bool
	EventInterval int64
	// Lends says that links map whole sharedmem blocks into the peer.
	Lends bool
}

// A Device is the part of wv.Device that is not about connecting.
type Device struct {
	Options wv.Options

	traits   Traits
	local    netip.Addr
	link     netif.Interface
	info     nd.AdapterInfo
	keys     keyTable
	mappings *addrspace.Checker
	watchdog watchdog
	counters counters
	serving  sync.WaitGroup
}

// NewDevice returns the device of the network interface that has address.
func NewDevice(address netip.Addr, options wv.Options, traits Traits) (*Device, error) {
	ifi, err := netif.InterfaceOf(address)
	if err != nil {
		return nil, err
	}
	d := &Device{Options: options, traits: traits, local: address, link: ifi, info: nd.AdapterInfo{
		InfoVersion:                nd.Version2,
		AdapterId:                  uint64(traits.ID)<<32 | uint64(ifi.Index),
		MaxRegistrationSize:        maxRegistration,
		MaxWindowSize:              maxRegistration,
		MaxInitiatorSge:            MaxSge,
		MaxReceiveSge:              MaxSge,
		MaxReadSge:                 MaxSge,
		MaxTransferLength:          MaxTransferLength,
		MaxInlineDataSize:          maxInline,
		MaxInboundReadLimit:        MaxReadLimit,
		MaxOutboundReadLimit:       MaxReadLimit,
		MaxReceiveQueueDepth:       maxQueueDepth,
		MaxInitiatorQueueDepth:     maxQueueDepth,
		MaxSharedReceiveQueueDepth: maxSharedDepth,
		MaxCompletionQueueDepth:    maxCompletionDepth,
		InlineRequestThreshold:     128,
		LargeRequestThreshold:      64 << 10,
		MaxCallerData:              MaxCallerData,
		MaxCalleeData:              MaxCalleeData,
		AdapterFlags: nd.AdapterInOrderDMA | nd.AdapterMultiEngine | nd.AdapterCQResize | nd.AdapterLoopbackConnections |
			nd.AdapterAtomics | nd.AdapterGlobalAtomics | nd.AdapterWriteWithImmediate,
	}}
	d.keys.init()
	d.mappings = addrspace.Open()
	return d, nil
}

// Info implements wv.Device.
func (d *Device) Info() nd.AdapterInfo { return d.info }

// Addresses implements wv.Device.
func (d *Device) Addresses() ([]netip.Addr, error) {
	addresses, err := d.link.Addresses()
	if err == nil && !slices.Contains(addresses, d.local) {
		if _, missing := netif.Find(d.local); missing == nil { // as is one of 127.0.0.0/8
			addresses = append(addresses, d.local)
		}
	}
	return addresses, err
}

// Quiesce waits for the engine's goroutines and frees its descriptor, once every queue
// pair and region is closed.
func (d *Device) Quiesce() {
	d.watchdog.stop()
	d.serving.Wait()
	d.mappings.Close()
}
