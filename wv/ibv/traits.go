//go:build linux

package ibv

import (
	"math"
	"os"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv/ibv/internal/verbs"
)

// The vendor IDs of the devices that need special care.
const (
	vendorChelsio = 0x1425
	vendorRXE     = 0xffffff
	vendorSIW     = 0x626d74
)

// traits are the ways in which devices differ and AdapterInfo does not show.
type traits struct {
	iwarp     bool
	rxe, siw  bool
	chelsio   bool
	windows   bool // of type 2
	srqResize bool
	needsGRH  bool
}

func traitsOf(transport verbs.Transport, attr *verbs.DeviceAttr, port *verbs.PortAttr) traits {
	return traits{
		iwarp:     transport == verbs.TransportIWARP,
		rxe:       attr.VendorID == vendorRXE,
		siw:       attr.VendorID == vendorSIW,
		chelsio:   attr.VendorID == vendorChelsio,
		windows:   attr.MaxWindows > 0 && attr.Flags&(verbs.DeviceWindowType2A|verbs.DeviceWindowType2B) != 0,
		srqResize: attr.Flags&verbs.DeviceSRQResize != 0,
		needsGRH:  withVerbs(nd.PortInfo{}, port).NeedsGRH(),
	}
}

func (t traits) software() bool { return t.rxe || t.siw }

// batchLimit returns the most requests for one post. Chelsio's library fuses a
// Write with a Send of 16 bytes, and drops the inline and fence flags.
func (t traits) batchLimit() int {
	if t.chelsio {
		return 1
	}
	return maxBatch
}

// armsForSolicited reports whether a queue that is armed for solicited
// completions wakes for all of them and for every failure. rxe sleeps through a
// failed Send, and siw through every Receive.
func (t traits) armsForSolicited() bool { return !t.iwarp && !t.rxe }

// alwaysSignalFrom returns the size from which even a silent request is signalled.
// siw lends the pages of a long unsignalled one to TCP, which may still read
// them after a later request has completed and the program has reused them.
func (t traits) alwaysSignalFrom() int {
	if t.siw {
		return os.Getpagesize()
	}
	return math.MaxInt
}
