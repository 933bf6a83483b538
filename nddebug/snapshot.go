package nddebug

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/queue"
	"github.com/netdirect-go/netdirect/internal/label"
	"github.com/netdirect-go/netdirect/nd"
)

// A snapshot is all that any format shows. Its text is printable.
type snapshot struct {
	Adapters    []adapter    `json:"adapters"`
	Ports       []port       `json:"ports"`
	Connections []connection `json:"connections"`
	Peers       []peer       `json:"peers"`
}

type adapter struct {
	ID       uint64 `json:"id"`
	Provider string `json:"provider"`
	Address  string `json:"address"`
	Device   string `json:"device,omitempty"`
	Port     int    `json:"port,omitempty"`
	Error    string `json:"error,omitempty"` // why it could not be asked, as after its device's removal

	// These cover the connections that the snapshot leaves out, too.
	QueuePairs map[string]int `json:"queue_pairs"` // by state
	Stalled    float64        `json:"stalled_seconds"`

	Counters nd.Counters `json:"counters,omitempty"` // of a software provider
}

// A port is listed once, however many adapters use it, because its counters cover them all.
type port struct {
	Device   string      `json:"device"`
	Number   int         `json:"port"`
	State    string      `json:"state"`
	Counters nd.Counters `json:"counters"`
	isActive bool
}

type connection struct {
	ID      uint64 `json:"id"`
	Adapter uint64 `json:"adapter"`
	Number  uint32 `json:"number,omitempty"`
	Owner   string `json:"owner,omitempty"`
	Label   string `json:"label,omitempty"`
	Note    string `json:"note,omitempty"`

	State             string `json:"state"`
	Error             string `json:"error,omitempty"`
	Local             string `json:"local,omitempty"`
	Peer              string `json:"peer,omitempty"`
	InboundReadLimit  int    `json:"inbound_read_limit"`
	OutboundReadLimit int    `json:"outbound_read_limit"`

	Initiator    workQueue `json:"initiator"`
	Receive      workQueue `json:"receive"`
	Oldest       string    `json:"oldest,omitempty"`
	WaitsFor     []string  `json:"waits_for"`
	Stalled      float64   `json:"stalled_seconds"`
	ReceiveIdle  float64   `json:"receive_idle_seconds"`
	LateReceives *uint64   `json:"late_receives,omitempty"` // nil on a device
}

// A workQueue is nd.QueueStats, with names for JSON.
type workQueue struct {
	Shared      bool   `json:"shared,omitempty"`
	Depth       int    `json:"depth"`
	Outstanding int    `json:"outstanding"`
	Results     int    `json:"results"`
	Finished    uint64 `json:"finished"`
	Full        uint64 `json:"full"`
}

// A peer is one of package transfer. It is listed also while it has no connection.
type peer struct {
	ID    uint64  `json:"id"`
	Owner string  `json:"owner"`
	Label string  `json:"label"`
	Side  string  `json:"side"` // of this process: dialler or listener
	Down  float64 `json:"down_seconds"`
	Rails []rail  `json:"rails"`
}

type rail struct {
	Number    int    `json:"number"`
	Remote    string `json:"remote"`
	Up        bool   `json:"up"`
	LastError string `json:"last_error,omitempty"`
}

// takeSnapshot lists the connections that are stalled, and the peers that are down, for at least minStalled.
// Each list is in the order of its IDs.
func takeSnapshot(minStalled time.Duration) *snapshot {
	s := &snapshot{Adapters: []adapter{}, Ports: []port{}, Connections: []connection{}, Peers: []peer{}}
	portNumbers := map[netip.Addr]int{}
	for _, opened := range device.Opened() {
		a := adapter{
			ID: opened.ID, Provider: opened.Provider, Address: printable(opened.Local.String()),
			Device: printable(opened.Device.DeviceInfo().Name), QueuePairs: map[string]int{},
		}
		a.Error = statusOf(opened.Use(func() error { return s.askDevice(opened, &a, portNumbers) }))
		for _, pair := range queue.PairsOf(opened) {
			stats := pair.Stats()
			a.QueuePairs[stats.State.String()]++
			a.Stalled = max(a.Stalled, stats.Stalled.Seconds())
			if stats.Stalled >= minStalled {
				s.Connections = append(s.Connections, connectionOf(a.ID, &stats, pair.Label().Note))
			}
		}
		s.Adapters = append(s.Adapters, a)
	}
	slices.SortFunc(s.Connections, func(x, y connection) int { return cmp.Compare(x.ID, y.ID) })
	for _, p := range label.Peers() {
		if p.Down >= minStalled {
			s.Peers = append(s.Peers, peerOf(p))
		}
	}
	return s
}

func peerOf(p label.Peer) peer {
	shown := peer{ID: p.ID, Owner: printable(p.Owner), Label: printable(p.Name), Side: "listener", Down: p.Down.Seconds(), Rails: []rail{}}
	if p.IsDialler {
		shown.Side = "dialler"
	}
	for _, r := range p.Rails {
		shown.Rails = append(shown.Rails, rail{r.Number, addressOf(r.Remote), r.IsUp, statusOf(r.LastError)})
	}
	return shown
}

// askDevice finds an adapter's port or else its counters. A port takes many reads of sysfs, and a
// program may open an adapter for each connection, so portNumbers remembers each address's.
func (s *snapshot) askDevice(opened *device.Adapter, a *adapter, portNumbers map[netip.Addr]int) (err error) {
	if a.Device == "" {
		a.Counters, err = opened.Device.Counters()
		return err
	}
	if a.Port = portNumbers[opened.Local]; a.Port != 0 {
		return nil
	}
	info, err := opened.Device.Port()
	if nd.StatusOf(err) == nd.NotSupported {
		return nil
	} else if err != nil {
		return err
	}
	a.Port, portNumbers[opened.Local] = info.Number, info.Number
	if slices.ContainsFunc(s.Ports, func(p port) bool { return p.Device == a.Device && p.Number == a.Port }) {
		return nil
	}
	counters, err := opened.Device.Counters()
	s.Ports = append(s.Ports, port{a.Device, a.Port, info.State.String(), counters, info.State == nd.PortActive})
	return err
}

func connectionOf(adapterID uint64, stats *nd.QueuePairStats, note func() string) connection {
	c := connection{
		ID: stats.ID, Adapter: adapterID, Number: stats.Number, Owner: printable(stats.Owner), Label: printable(stats.Label),
		State: stats.State.String(), Error: statusOf(stats.Err), Local: addressOf(stats.Local), Peer: addressOf(stats.Peer),
		InboundReadLimit: stats.InboundReadLimit, OutboundReadLimit: stats.OutboundReadLimit,
		Initiator: workQueue(stats.Initiator), Receive: workQueue(stats.Receive), WaitsFor: []string{},
		Stalled: stats.Stalled.Seconds(), ReceiveIdle: stats.ReceiveIdle.Seconds(),
	}
	if note != nil {
		c.Note = printable(note())
	}
	if stats.Oldest != nd.RequestTypeNone {
		c.Oldest = stats.Oldest.String()
	}
	if stats.WaitsFor != 0 {
		c.WaitsFor = strings.Split(stats.WaitsFor.String(), "|")
	}
	if late := stats.LateReceives; stats.SeesLateReceives {
		c.LateReceives = &late
	}
	return c
}

// statusOf leaves out the error's text, which may name a token and an address in memory.
func statusOf(err error) string {
	if err == nil {
		return ""
	}
	return nd.StatusOf(err).String()
}

func addressOf(address netip.AddrPort) string {
	if !address.IsValid() {
		return ""
	}
	return printable(address.String()) // a zone may be any text
}

// printable shortens text, and spells out what is not valid UTF-8 or could control a terminal.
func printable(text string) string {
	const maxBytes = 200
	if len(text) > maxBytes {
		text = text[:maxBytes] + "..."
	}
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}
