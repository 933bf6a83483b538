//go:build linux

package ibv

import (
	"os"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
	"github.com/netdirect-go/netdirect/wv/internal/ibv/internal/verbs"
)

// traits are the ways in which devices differ and AdapterInfo does not show.
type traits struct {
	quirks
	iwarp, roce bool
	rxe, siw    bool
	windows     bool // of type 2
	srqResize   bool
	needsGRH    bool
	shortRNR    bool // the RNR timer is always the shortest
}

func traitsOf(transport verbs.Transport, attr *verbs.DeviceAttr, port *verbs.PortAttr) traits {
	return traits{
		quirks:    quirksByVendor[attr.VendorID],
		iwarp:     transport == verbs.TransportIWARP,
		roce:      transport != verbs.TransportIWARP && !nd.LinkLayer(port.LinkLayer).IsInfiniBand(),
		rxe:       attr.VendorID == vendorRXE,
		siw:       attr.VendorID == vendorSIW,
		windows:   attr.MaxWindows > 0 && attr.Flags&(verbs.DeviceWindowType2A|verbs.DeviceWindowType2B) != 0,
		srqResize: attr.Flags&verbs.DeviceSRQResize != 0,
		shortRNR:  attr.VendorID == vendorHuawei && attr.HardwareVersion == hip08Version,
		needsGRH:  withVerbs(nd.PortInfo{}, port).NeedsGRH(),
	}
}

func (t traits) software() bool { return t.rxe || t.siw }

// batchLimit returns the most requests for one post.
func (t traits) batchLimit() int {
	if t.fusesRequests {
		return 1
	}
	return maxBatch
}

// minReceiveSGE returns the fewest SGEs that the device takes in a Receive.
func (t traits) minReceiveSGE() int {
	if t.siw {
		return 1
	}
	return 0
}

// countsReads reports whether Reads have to be held back at their limit, which
// other devices do by themselves.
func (t traits) countsReads() bool { return t.iwarp || t.readRingBytes > 0 }

// readLimit returns how many Reads of up to sges SGEs the device can be given at once.
func (t traits) readLimit(agreed, sges int) int {
	if t.readRingBytes == 0 {
		return agreed
	}
	const header, sge, unit = 16, 16, 32 // the bytes of an entry in that ring
	return t.readRingBytes / ((header + sges*sge + unit - 1) / unit * unit)
}

// armsForSolicited reports whether a queue that is armed for solicited
// completions wakes for all of them and for every failure. rxe sleeps through a
// failed Send, and siw through every Receive.
func (t traits) armsForSolicited() bool { return !t.iwarp && !t.rxe }

// requireSignals lowers the lengths from which even a silent request is signalled.
func (t traits) requireSignals(from *[wv.Opcodes]int) {
	from[wv.OpBind], from[wv.OpInvalidate] = 0, 0
	if t.countsReads() {
		from[wv.OpRead] = 0
	}
	if t.siw {
		// siw passes the pages of a long unsignalled request to TCP without copying. TCP may
		// still read them after a later request has completed and the program has reused them.
		from[wv.OpSend], from[wv.OpWrite] = os.Getpagesize(), os.Getpagesize()
	}
}
