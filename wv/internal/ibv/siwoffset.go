//go:build linux

package ibv

import "os"

// occupyBadOffset works around siw's library. The kernel gives each queue the first
// free offset for its mapping, and the library takes the offset 0x90000 for a failure.
// Once some 70 small queue pairs had filled the room before it, no more could be made.
// So a completion queue that nothing uses lies across that offset, from before any other.
func (d *device) occupyBadOffset() error {
	// An entry has 32 bytes and a queue one more page, so these reach from 0 to 0x81000
	// and on to 0x92000. They do so only with pages of 4 KiB.
	const entriesBefore, entriesAcross, pageSize = 16384, 2048, 4096
	if !d.traits.siw || os.Getpagesize() != pageSize {
		return nil
	}
	before, err := d.context.CreateCQ(entriesBefore, nil, 0)
	if err == nil {
		defer before.Destroy() //nolint:errcheck // else it goes with the context
		d.placeholder, err = d.context.CreateCQ(entriesAcross, nil, 0)
	}
	if err != nil {
		return d.cannot("create a completion queue", err)
	}
	return nil
}
