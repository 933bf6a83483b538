package ndspi

import (
	"errors"
	"runtime"
	"testing"
	"weak"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/internal/core/memory"
	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

type page = [4096]byte

// registerPage leaves the program no pointer to the buffer.
func registerPage(t *testing.T, a *adapter.Adapter) (*mr.MemoryRegion, weak.Pointer[page]) {
	t.Helper()
	buffer := new(page)
	region, err := a.CreateMemoryRegion()
	must(t, err)
	must(t, region.Register(buffer[:], nd.MRAllowRemoteWrite))
	return region, weak.Make(buffer)
}

func survivesCollection[T any](p weak.Pointer[T]) bool {
	runtime.GC()
	runtime.GC()
	return p.Value() != nil
}

func TestABufferStaysUntilTheVendorHasDeregisteredIt(t *testing.T) {
	v := newVendor(t)
	region, buffer := registerPage(t, fixture.Open(t, v.target).Adapter)
	called, proceed := make(chan struct{}), make(chan struct{})
	v.hook(regions, v.late(1, func() { close(called); <-proceed }), ndabi.RegionDeregister)
	deregistered := fixture.Go(t, region.Deregister)
	await(t, called, "the vendor's Deregister")
	stayed := survivesCollection(buffer)
	close(proceed)
	must(t, deregistered())
	fixture.Equal(t, "the buffer stayed while Deregister was pending", stayed, true)
	awaitRelease(t, buffer)
}

func awaitRelease(t *testing.T, buffer weak.Pointer[page]) {
	fixture.Eventually(t, func() error {
		if survivesCollection(buffer) {
			return errors.New("the buffer is still held after Deregister")
		}
		return nil
	})
}

func TestABufferThatTheVendorKeepsIsNeverReused(t *testing.T) {
	v := newVendor(t)
	a := fixture.Open(t, v.target).Adapter
	region, buffer := registerPage(t, a)
	var kept uintptr
	v.hook(regions, func(a arguments, _ handler) nd.Status {
		kept = a[0]
		return nd.Unsuccessful
	}, ndabi.RegionDeregister)
	want(t, region.Deregister(), nd.Unsuccessful, "stays in memory")
	want(t, a.Close(), nd.Unsuccessful, "stays in memory")
	fixture.Equal(t, "the buffer stayed", survivesCollection(buffer), true)
	_ = invoke(ndabi.Release, arguments{kept})
}

func TestAFailedDeregisterCanBeTriedAgain(t *testing.T) {
	v := newVendor(t)
	region, buffer := registerPage(t, fixture.Open(t, v.target).Adapter)
	hasFailed := false
	v.hook(regions, func(a arguments, next handler) nd.Status {
		if hasFailed {
			return next(a)
		}
		hasFailed = true
		return nd.Unsuccessful
	}, ndabi.RegionDeregister)
	want(t, region.Deregister(), nd.Unsuccessful, "stays in memory")
	must(t, region.Deregister())
	awaitRelease(t, buffer)
}

// Go ends the process if it collects what holds a pin.
func TestAnAdapterThatTheProgramDropsKeepsItsMemory(t *testing.T) {
	v := newVendor(t)
	dropped, buffer := func() (weak.Pointer[device.Adapter], weak.Pointer[page]) {
		a, err := adapter.Open(v.target.Address, v.target.Options()...)
		must(t, err)
		region, buffer := registerPage(t, a)
		return weak.Make((*memory.Region)(region).Adapter()), buffer
	}()
	fixture.Equal(t, "the buffer stayed", survivesCollection(buffer), true)
	must(t, dropped.Value().Close())
}
