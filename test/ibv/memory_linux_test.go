package ibv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"weak"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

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

func TestRelaxedOrderingMovesDataButPromisesNoOrder(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		node := fixture.Open(t, target, adapter.WithRelaxedOrdering(true))
		fixture.Equal(t, "AdapterInOrderDMA", node.Info.AdapterFlags&nd.AdapterInOrderDMA, 0)
		client, server := node.NewEnd(qp.Config{}), node.NewEnd(qp.Config{})
		fixture.Join(client, server)
		source, sink := node.Filled(1, 10_000), node.Zeros(10_000)
		fixture.Must(t, client.Write(nil, source.All(), sink.At(0), sink.Token(), nd.OpSilentSuccess))
		fixture.Ping(client, server)
		fixture.SameBytes(t, "the data", sink.Bytes, source.Bytes)
	})
}

// usageOf returns a figure, in KiB, of the mapping in which buffer starts.
func usageOf(t *testing.T, buffer []byte, figure string) (kibibytes int) {
	text, err := os.ReadFile("/proc/self/smaps")
	fixture.Must(t, err)
	_, rest, _ := strings.Cut(string(text), fmt.Sprintf("\n%x-", mr.Address(buffer)))
	_, rest, _ = strings.Cut(rest, "\n"+figure+":")
	_, err = fmt.Sscan(rest, &kibibytes)
	fixture.Must(t, err)
	return kibibytes
}

func TestRegistrationGivesAllocatedMemoryHugePages(t *testing.T) {
	const mib = 1 << 20
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		testenv.NeedPeer(t) // Only the guest is known to have huge pages to spare.
		buffer, err := mr.Alloc(64*mib + 1)
		fixture.Must(t, err)
		t.Cleanup(func() { fixture.Must(t, mr.Free(buffer)) })
		data := fixture.Pattern(1, 4096)
		copy(buffer[3*mib:], data)
		buffer[40*mib] = 1
		fixture.Equal(t, "the KiB in use before", usageOf(t, buffer, "Rss"), 8)

		client, server := fixture.Pair(t, target, qp.Config{})
		part := client.Register(buffer[mib:7*mib], 0)
		fixture.Equal(t, "the KiB in huge pages", usageOf(t, buffer, "ShmemPmdMapped"), 4<<10)
		fixture.Equal(t, "the KiB in use", usageOf(t, buffer, "Rss"), 6<<10+4)
		inbox := server.Zeros(len(data))
		fixture.Must(t, server.Receive(nil, inbox.All()))
		fixture.Must(t, client.Send(nil, part.SGEs(2*mib, 2*mib+len(data)), 0))
		server.Expect(fixture.Received(nil, len(data)))
		fixture.SameBytes(t, "the message", inbox.Bytes, data)
	})
}

// refuseCommands has every call into the kernel's verbs fail, until restore.
func refuseCommands(t *testing.T) (restore func()) {
	refusing, err := os.Open(os.DevNull)
	fixture.Must(t, err)
	defer refusing.Close()
	links, err := filepath.Glob("/proc/self/fd/*")
	fixture.Must(t, err)
	saved := map[int]int{}
	for _, link := range links {
		if file, _ := os.Readlink(link); strings.HasPrefix(file, "/dev/infiniband/uverbs") {
			fd, _ := strconv.Atoi(filepath.Base(link))
			saved[fd] = -1
		}
	}
	for fd := range saved {
		saved[fd], err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		fixture.Must(t, errors.Join(err, unix.Dup3(int(refusing.Fd()), fd, unix.O_CLOEXEC)))
	}
	return func() {
		for fd, original := range saved {
			fixture.Must(t, errors.Join(unix.Dup3(original, fd, unix.O_CLOEXEC), unix.Close(original)))
		}
	}
}

func TestADeviceEndsDirectAccessToAnAllocation(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		buffer, err := mr.Alloc(4096)
		fixture.Must(t, err)
		fixture.Must(t, fixture.Open(t, target).Register(buffer, 0).Region.Close())
		fixture.Want(t, mr.CheckDirectAccess(buffer), nd.NotSupported, "RDMA device")
		fixture.Must(t, mr.Free(buffer))
	})
}

func TestAFailedDeregisterCanBeTriedAgain(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		buffer, err := mr.Alloc(4096)
		fixture.Must(t, err)
		kept := fixture.Open(t, target).Register(buffer, fixture.AllRights)
		token := kept.Token()
		restore := refuseCommands(t)
		err = kept.Region.Deregister()
		restore()
		fixture.Want(t, err, nd.Unsuccessful, "cannot free")
		fixture.Equal(t, "the token", kept.Token(), token)
		fixture.Want(t, mr.Free(buffer), nd.DeviceBusy)
		fixture.Must(t, kept.Region.Deregister())
		fixture.Must(t, mr.Free(buffer))
	})
}

func TestClosingTheAdapterFreesTheBufferOfARegionThatFailedToClose(t *testing.T) {
	eachDevice(t, func(t *testing.T, target fixture.Target) {
		a, err := adapter.Open(target.Address, target.Options()...)
		fixture.Must(t, err)
		region, err := a.CreateMemoryRegion()
		fixture.Must(t, err)
		buffer := new([4096]byte)
		watched := weak.Make(buffer)
		fixture.Must(t, region.Register(buffer[:], 0))
		restore := refuseCommands(t)
		err = region.Close()
		restore()
		fixture.Want(t, err, nd.Unsuccessful, "cannot free")
		_ = a.Close() // It reports that the protection domain was still in use.
		fixture.Eventually(t, func() error {
			if runtime.GC(); watched.Value() != nil {
				return errors.New("the buffer is still pinned")
			}
			return nil
		})
	})
}
