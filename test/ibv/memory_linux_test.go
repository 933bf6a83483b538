package ibv

import (
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestTheLockedMemoryErrorNamesSizeLimitAndRemedy(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		region := fixture.Open(t, target).NewRegion()
		var old unix.Rlimit
		fixture.Must(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &old))
		fixture.Must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 65536, Max: old.Max}))
		defer func() { fixture.Must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &old)) }()

		err := fixture.Go(t, func() error {
			runtime.LockOSThread() // for good, so that the thread ends with its lost capabilities
			var none [2]unix.CapUserData
			if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
				return err
			}
			return region.Register(make([]byte, 1<<20), nd.MRAllowLocalWrite)
		})()
		fixture.Want(t, err, nd.InsufficientResources, "1048576 bytes", "65536 bytes", "ulimit -l")
	})
}

func TestReadOnlyMemoryCanBeSentButNotReceivedInto(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		pages, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		fixture.Must(t, err)
		t.Cleanup(func() { fixture.Must(t, unix.Munmap(pages)) })
		copy(pages, fixture.Pattern(1, len(pages)))
		fixture.Must(t, unix.Mprotect(pages, unix.PROT_READ))

		client, server := fixture.Pair(t, target, qp.Config{})
		fixture.Want(t, client.NewRegion().Register(pages, nd.MRAllowLocalWrite), nd.AccessViolation, "writable")
		inbox := server.Zeros(len(pages))
		fixture.Must(t, server.Receive(nil, inbox.All()))
		fixture.Must(t, client.Send(nil, client.Register(pages, 0).All(), 0))
		server.Expect(fixture.Received(nil, len(pages)))
		fixture.SameBytes(t, "the message", inbox.Bytes, pages)
	})
}
