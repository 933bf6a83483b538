package provider

import (
	"crypto/rand"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/nd"
)

// An overlapped file is one end of a named pipe. The program may attach it to a completion
// port that the DLL never sees, so only I/O on the file can queue a packet there. To complete
// a call, the DLL starts a read with the call's event and OVERLAPPED. It then writes a byte to
// report success, or cancels the read to report failure.

// A pipe is our side of an overlapped file. It lasts until the last handle of
// that file is closed, be it the program's or an object's.
type pipe struct {
	end *os.File

	mu     sync.Mutex // held for one completion, so that one read is under way at a time
	status windows.IO_STATUS_BLOCK
	data   [1]byte
}

// pipes holds each *pipe by its name.
var pipes sync.Map

var ntReadFile = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtReadFile")

// newOverlappedFile returns a handle for the program to close.
func newOverlappedFile() (windows.Handle, error) {
	name := "ndprovider-" + strings.ToLower(rand.Text())
	path := windows.StringToUTF16Ptr(`\\.\pipe\` + name)
	ours, err := windows.CreateNamedPipe(path,
		windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_OVERLAPPED|windows.FILE_FLAG_FIRST_PIPE_INSTANCE,
		windows.PIPE_REJECT_REMOTE_CLIENTS, 1, 1, 1, 0, nil)
	if err != nil {
		return 0, systemFailure("CreateNamedPipe", err)
	}
	p := &pipe{end: os.NewFile(uintptr(ours), name)}
	theirs, err := windows.CreateFile(path, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil,
		windows.OPEN_EXISTING, windows.FILE_FLAG_OVERLAPPED, 0)
	if err != nil {
		p.end.Close()
		return 0, systemFailure("CreateFile", err)
	}
	pipes.Store(name, p)
	go func() {
		_, _ = io.CopyN(io.Discard, p.end, 1) // Nothing is written to the file, so this waits until it is closed.
		pipes.Delete(name)
		p.end.Close()
	}()
	const modes = windows.FILE_SKIP_COMPLETION_PORT_ON_SUCCESS | windows.FILE_SKIP_SET_EVENT_ON_HANDLE // as ND2 demands
	if err := windows.SetFileCompletionNotificationModes(theirs, modes); err != nil {
		windows.Close(theirs)
		return 0, systemFailure("SetFileCompletionNotificationModes", err)
	}
	return theirs, nil
}

func systemFailure(op string, err error) error {
	return &nd.Error{Op: op, Status: nd.InsufficientResources, Err: err}
}

// A file is an object's own handle of an overlapped file, since the program may
// close its handle first.
type file struct {
	handle windows.Handle
	pipe   *pipe
}

func openFile(handle windows.Handle) (file, error) {
	found, ok := pipes.Load(nameOf(handle))
	if !ok {
		return file{}, refusal(nd.InvalidHandle, "the handle %#x is not from CreateOverlappedFile, or has been closed", handle)
	}
	own, err := duplicate(handle)
	return file{own, found.(*pipe)}, err
}

func duplicate(handle windows.Handle) (own windows.Handle, _ error) {
	process := windows.CurrentProcess()
	if err := windows.DuplicateHandle(process, handle, process, &own, 0, false, windows.DUPLICATE_SAME_ACCESS); err != nil {
		return 0, systemFailure("DuplicateHandle", err)
	}
	return own, nil
}

// nameOf returns the name of a pipe, or nothing if it is too long to be ours.
func nameOf(handle windows.Handle) string {
	var info struct {
		size uint32
		name [64]uint16
	}
	if windows.GetFileInformationByHandleEx(handle, windows.FileNameInfo, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info))) != nil {
		return ""
	}
	return strings.TrimPrefix(windows.UTF16ToString(info.name[:]), `\`)
}

func (f file) Close() error { return windows.Close(f.handle) }

// noPacket is the bit of an OVERLAPPED's event that keeps it off the completion port.
const noPacket = 1

// retainEvent resets an OVERLAPPED's event, which may be null, and returns another handle
// of it with the same noPacket bit.
func retainEvent(event windows.Handle) (own windows.Handle, _ error) {
	if event == 0 {
		return 0, nil
	}
	if windows.ResetEvent(event&^noPacket) != nil {
		return 0, refusal(nd.InvalidHandle, "the OVERLAPPED's hEvent, %#x, is neither null nor an event", event&^noPacket)
	}
	own, err := duplicate(event &^ noPacket)
	return own | event&noPacket, err
}

func releaseEvent(own windows.Handle) {
	if own != 0 {
		_ = windows.Close(own &^ noPacket) // Only a wrong handle fails.
	}
}

// statusOf returns the outcome of ov's call, or Pending.
func statusOf(ov *windows.Overlapped) nd.Status { return nd.Status(atomic.LoadUintptr(&ov.Internal)) }

func setStatus(ov *windows.Overlapped, status nd.Status) {
	atomic.StoreUintptr(&ov.Internal, uintptr(status))
}

// complete stores status in ov, sets event and queues the packet, all before it
// returns. Once the status is there, ov is the program's again.
func (f file) complete(ov *windows.Overlapped, event windows.Handle, status nd.Status) error {
	if event&noPacket != 0 {
		setStatus(ov, status)
		return windows.SetEvent(event &^ noPacket)
	}
	p := f.pipe
	p.mu.Lock()
	defer p.mu.Unlock()
	runtime.LockOSThread() // The system finishes a read on the thread that started it.
	defer runtime.UnlockOSThread()

	readStatus := (*uint32)(&p.status.Status)
	atomic.StoreUint32(readStatus, uint32(windows.STATUS_PENDING))
	started, _, _ := syscall.SyscallN(ntReadFile.Addr(), uintptr(f.handle), uintptr(event), 0, uintptr(unsafe.Pointer(ov)),
		uintptr(unsafe.Pointer(&p.status)), uintptr(unsafe.Pointer(&p.data)), uintptr(len(p.data)), 0, 0)
	setStatus(ov, status)
	if started := windows.NTStatus(started); started != windows.STATUS_PENDING {
		return started
	}
	var err error
	if !status.Failed() {
		_, err = p.end.Write([]byte{0})
	}
	if status.Failed() || err != nil {
		_ = windows.CancelIoEx(f.handle, nil) // It fails only if the read is over.
	}
	for atomic.LoadUint32(readStatus) == uint32(windows.STATUS_PENDING) {
		windows.SleepEx(0, false)
	}
	return err
}
