package ndprovider

import (
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
)

// An object is an interface pointer.
type object uintptr

//go:uintptrescapes
func (o object) call(method ndabi.Method, args ...uintptr) nd.Status {
	table := *(**[16]uintptr)(unsafe.Add(nil, o))
	result, _, _ := syscall.SyscallN(table[method], append([]uintptr{uintptr(o)}, args...)...)
	return nd.Status(result)
}

func (o object) release() { _ = o.call(ndabi.Release) }

func want[T comparable](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

// openLoopback returns the adapter of 127.0.0.1, for the caller to release, and an overlapped file.
func openLoopback(t testing.TB) (adapter object, file windows.Handle) {
	path := os.Getenv("ND_PROVIDER_DLL")
	if path == "" {
		testenv.Skip(t, "ndprovider")
	}
	var provider object
	status, _, _ := windows.NewLazyDLL(path).NewProc(ndabi.GetClassObjectName).Call(0,
		uintptr(unsafe.Pointer(&ndabi.IIDProvider)), uintptr(unsafe.Pointer(&provider)))
	want(t, "DllGetClassObject", nd.Status(status), nd.Success)
	defer provider.release()

	var id uint64
	address := ndabi.AppendSockaddr(nil, netip.MustParseAddrPort("127.0.0.1:0"))
	want(t, "ResolveAddress", provider.call(ndabi.ProviderResolveAddress,
		uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)), uintptr(unsafe.Pointer(&id))), nd.Success)
	want(t, "OpenAdapter", provider.call(ndabi.ProviderOpenAdapter,
		uintptr(unsafe.Pointer(&ndabi.IIDAdapter)), uintptr(id), uintptr(unsafe.Pointer(&adapter))), nd.Success)
	want(t, "CreateOverlappedFile", adapter.call(ndabi.AdapterCreateOverlappedFile, uintptr(unsafe.Pointer(&file))), nd.Success)
	t.Cleanup(func() { windows.Close(file) })
	return adapter, file
}

func newCQ(t testing.TB, adapter object, file windows.Handle) (queue object) {
	const depth = 4
	want(t, "CreateCompletionQueue", adapter.call(ndabi.AdapterCreateCompletionQueue,
		uintptr(unsafe.Pointer(&ndabi.IIDCompletionQueue)), uintptr(file), depth, 0, 0, uintptr(unsafe.Pointer(&queue))), nd.Success)
	return queue
}

func newEvent(t *testing.T) windows.Handle {
	event, err := windows.CreateEvent(nil, 1, 0, nil)
	want(t, "CreateEvent", err, nil)
	return event
}

func isSet(event windows.Handle) bool {
	state, _ := windows.WaitForSingleObject(event, 0)
	return state == windows.WAIT_OBJECT_0
}

func TestAnObjectLastsUntilItsLastReference(t *testing.T) {
	const noInterface nd.Status = 0x80004002
	adapter, file := openLoopback(t)
	queue := newCQ(t, adapter, file)
	want(t, "the adapter's references, which are now the queue's", adapter.call(ndabi.Release), 1)

	for _, iid := range []*ndabi.GUID{&ndabi.IIDUnknown, &ndabi.IIDOverlapped, &ndabi.IIDCompletionQueue} {
		var same object
		want(t, "QueryInterface", queue.call(ndabi.QueryInterface, uintptr(unsafe.Pointer(iid)), uintptr(unsafe.Pointer(&same))), nd.Success)
		want(t, "its pointer", same, queue)
	}
	other := queue
	want(t, "QueryInterface for a listener", queue.call(ndabi.QueryInterface,
		uintptr(unsafe.Pointer(&ndabi.IIDListener)), uintptr(unsafe.Pointer(&other))), noInterface)
	want(t, "its pointer", other, 0)

	want(t, "AddRef", queue.call(ndabi.AddRef), 5)
	for left := nd.Status(5); left > 0; left-- {
		want(t, "Resize", queue.call(ndabi.CQResize, 8), nd.Success)
		want(t, "Release", queue.call(ndabi.Release), left-1)
	}
}

func TestABadArgumentIsAStatus(t *testing.T) {
	adapter, file := openLoopback(t)
	defer adapter.release()
	forbidden, err := windows.VirtualAlloc(0, 1, windows.MEM_RESERVE, windows.PAGE_NOACCESS)
	want(t, "VirtualAlloc", err, nil)
	defer func() { want(t, "VirtualFree", windows.VirtualFree(forbidden, 0, windows.MEM_RELEASE), nil) }()

	want(t, "a null size", adapter.call(ndabi.AdapterQuery, 0, 0), nd.AccessViolation)
	want(t, "a size in reserved memory", adapter.call(ndabi.AdapterQuery, 0, forbidden), nd.AccessViolation)
	var made object
	want(t, "a handle that is no overlapped file", adapter.call(ndabi.AdapterCreateListener,
		uintptr(unsafe.Pointer(&ndabi.IIDListener)), 0, uintptr(unsafe.Pointer(&made))), nd.InvalidHandle)
	want(t, "an adapter as a completion queue", adapter.call(ndabi.AdapterCreateQueuePair, uintptr(unsafe.Pointer(&ndabi.IIDQueuePair)),
		uintptr(adapter), uintptr(adapter), 0, 1, 1, 1, 1, 0, uintptr(unsafe.Pointer(&made))), nd.InvalidParameter2)
	want(t, "Release of a queue made after all that", newCQ(t, adapter, file).call(ndabi.Release), 0)
}

func TestACallEndsByEventResultAndPort(t *testing.T) {
	const key = 77
	adapter, file := openLoopback(t)
	defer adapter.release()
	port, err := windows.CreateIoCompletionPort(file, 0, key, 0)
	want(t, "CreateIoCompletionPort", err, nil)
	defer windows.Close(port)
	event := newEvent(t)
	defer windows.Close(event)

	var region object
	want(t, "CreateMemoryRegion", adapter.call(ndabi.AdapterCreateMemoryRegion,
		uintptr(unsafe.Pointer(&ndabi.IIDMemoryRegion)), uintptr(file), uintptr(unsafe.Pointer(&region))), nd.Success)
	defer region.release()
	ov, buffer := &windows.Overlapped{HEvent: event}, new([64]byte)
	defer runtime.KeepAlive(buffer)

	result := func() nd.Status { return region.call(ndabi.GetOverlappedResult, uintptr(unsafe.Pointer(ov)), 0) }
	ended := func(status nd.Status, wantPacket bool) {
		t.Helper()
		want(t, "GetOverlappedResult", result(), status)
		want(t, "the event", isSet(event), true)
		var packet *windows.Overlapped
		var gotKey uintptr
		err := windows.GetQueuedCompletionStatus(port, new(uint32), &gotKey, &packet, 0)
		want(t, "a packet", packet == ov && gotKey == key, wantPacket)
		want(t, "its success", err == nil, wantPacket && status == nd.Success)
	}

	want(t, "Register", region.call(ndabi.RegionRegister,
		uintptr(unsafe.Pointer(buffer)), uintptr(len(buffer)), 0, uintptr(unsafe.Pointer(ov))), nd.Pending)
	ended(nd.Success, true)

	queue := newCQ(t, adapter, file)
	for _, end := range []ndabi.Method{ndabi.CancelOverlappedRequests, ndabi.Release} {
		want(t, "Notify", queue.call(ndabi.CQNotify, uintptr(nd.NotifyAny), uintptr(unsafe.Pointer(ov))), nd.Pending)
		want(t, "GetOverlappedResult", result(), nd.Pending)
		want(t, "the event", isSet(event), false)
		_ = queue.call(end)
		ended(nd.Canceled, true)
	}

	ov.HEvent |= 1 // keeps the call off the port
	want(t, "Deregister", region.call(ndabi.RegionDeregister, uintptr(unsafe.Pointer(ov))), nd.Pending)
	ended(nd.Success, false)
}

// To the DLL's runtime this program's threads are as foreign as those of a C++ one.
func BenchmarkEmptyGetResults(b *testing.B) {
	adapter, file := openLoopback(b)
	defer adapter.release()
	queue, result := newCQ(b, adapter, file), new(ndabi.Result)
	defer queue.release()
	for b.Loop() {
		_ = queue.call(ndabi.CQGetResults, uintptr(unsafe.Pointer(result)), 1)
	}
}
