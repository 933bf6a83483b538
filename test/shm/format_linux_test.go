package shm

import (
	"net"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func newEnd(t fixture.T) *fixture.End { return fixture.Open(t, target).NewEnd(qp.Config{}) }

func TestAVersion1PeerIsUnderstood(t *testing.T) {
	end := newEnd(t)
	inbox, exposed := end.Zeros(1005), end.Zeros(8)
	fixture.Must(t, end.Receive("in", inbox.All()))
	p := join(t, end)

	large := fixture.Pattern(1, 1000)
	copy(p.area[ourBulk+128:], large)
	p.put(kindSend|inBulk|1000<<lengthShift, le.AppendUint32(nil, 128))
	p.put(kindSend|last|5<<lengthShift, []byte("tail!"))
	end.Expect(fixture.Received("in", 1005))
	fixture.SameBytes(t, "the message", inbox.Bytes, append(large, "tail!"...))

	p.write(exposed.At(2), exposed.Token(), "abc")
	p.put(kindRead|last, targetBody(exposed.At(1), exposed.Token(), 5))
	header, body := p.take()
	fixture.Equal(t, "the response's header", header, kindResponse|last|5<<lengthShift|4<<16|1)
	fixture.SameBytes(t, "the response", body[:5], []byte("\x00abc\x00"))

	fixture.Must(t, end.Send("out", inbox.SGEs(0, 1000), 0))
	header, body = p.take()
	fixture.Equal(t, "the Send's header", header, kindSend|last|inBulk|1000<<lengthShift|4<<16|2)
	fixture.SameBytes(t, "the Send", p.area[theirBulk+int(le.Uint32(body)):][:1000], large)
	end.Expect(fixture.Sent("out"))

	p.word(ourSide + farewellAt).Store(1 << 63)
	fixture.Must(t, p.conn.Close())
	fixture.Want(t, end.AwaitEnd(), nd.ConnectionDisconnected)
}

func TestBundlesAndShortcutsOfVersion1AreUnderstood(t *testing.T) {
	end := fixture.Open(t, target).NewEnd(qp.Config{InlineDataSize: 8})
	inbox := end.Zeros(12)
	for i := range 4 {
		fixture.Must(t, end.Receive(i, inbox.SGEs(3*i, 3*i+3)))
	}
	p := join(t, end)
	p.cut(kindSend|last|3<<lengthShift, []byte("one"))
	p.put(kindBundle|last|3<<lengthShift|3<<countShift, []byte("twosixten"))
	end.Expect(fixture.Received(0, 3), fixture.Received(1, 3), fixture.Received(2, 3), fixture.Received(3, 3))
	fixture.SameBytes(t, "the messages", inbox.Bytes, []byte("onetwosixten"))

	fixture.Must(t, end.Send(nil, inbox.SGEs(0, 3), nd.OpInline|nd.OpSilentSuccess|nd.OpDefer))
	fixture.Must(t, end.Send("out", inbox.SGEs(9, 12), nd.OpInline))
	for i, want := range []string{"one", "ten"} {
		header, body := p.take()
		fixture.Equal(t, "a Send's header", header, kindSend|last|3<<lengthShift|2<<16|uint64(i+1))
		fixture.SameBytes(t, "a Send", body[:3], []byte(want))
	}
	end.Expect(fixture.Sent("out"))
}

func TestALaterVersionIsServedIfItStillSpeaksOurs(t *testing.T) {
	end := newEnd(t)
	listener := end.Listen(0)
	for name, request := range map[string][]byte{"only later versions": hello('Q', 3, 4, ""), "a stranger": []byte("GET / HTTP/1.1")} {
		answer, _ := dial(t, listener, request).hear()
		fixture.Equal(t, "the answer to "+name, string(answer), "Rndsm\x01\x02\x00\x00\x00")
	}
	dial(t, listener, append(hello('Q', 1, 3, "data"), "a later field"...))
	fixture.Must(t, listener.GetConnectionRequest(fixture.Context(t), end.Connector))
	data, err := end.Connector.GetPrivateData()
	fixture.Must(t, err)
	fixture.Equal(t, "the private data", string(data), "data")
}

func TestMemoryThatThePeerCouldShrinkIsNotMapped(t *testing.T) {
	end := newEnd(t)
	reserved := end.Reserve()
	fixture.Must(t, reserved.Close())
	socket, err := net.ListenUnix("unixpacket", socketName(reserved.Address))
	fixture.Must(t, err)
	defer socket.Close()
	file, err := unix.MemfdCreate("unsealed", unix.MFD_CLOEXEC)
	fixture.Must(t, err)
	defer unix.Close(file)
	fixture.Must(t, unix.Ftruncate(file, areaSize))

	connect := end.StartConnect(reserved, cm.Params{})
	conn, err := socket.AcceptUnix()
	fixture.Must(t, err)
	defer conn.Close()
	_, _, err = conn.WriteMsgUnix(hello('A', 1, 1, ""), unix.UnixRights(file), nil)
	fixture.Must(t, err)
	fixture.Want(t, fixture.Outcome(t, connect), nd.ConnectionRefused, "not a sealed file")
}

// asNobody runs f on a thread of its own, whose effective user is another.
func asNobody(t *testing.T, f func() error) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "root")
	}
	fixture.Must(t, fixture.Go(t, func() error {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		const unchanged, nobody = ^uintptr(0), 65534
		if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, nobody, unchanged); errno != 0 {
			return errno
		}
		defer unix.RawSyscall(unix.SYS_SETRESUID, unchanged, 0, unchanged) //nolint:errcheck // in case it is the main thread
		return f()
	})())
}

func TestAnotherUserIsRefusedInBothRoles(t *testing.T) {
	end := newEnd(t)
	listener := end.Listen(0)
	var conn *net.UnixConn
	asNobody(t, func() (err error) {
		conn, err = net.DialUnix("unixpacket", nil, socketName(listener.Address))
		return err
	})
	defer conn.Close()
	answer, _ := (&rawPeer{t: t, conn: conn}).hear()
	fixture.Equal(t, "the answer", answer[0], 'R')

	fixture.Must(t, listener.Close())
	var socket *net.UnixListener
	asNobody(t, func() (err error) {
		socket, err = net.ListenUnix("unixpacket", socketName(listener.Address))
		return err
	})
	defer socket.Close()
	fixture.Want(t, fixture.Outcome(t, end.StartConnect(listener, cm.Params{})), nd.ConnectionRefused, "user 65534")
}

func TestAnIdleConnectionGivesItsBulkBack(t *testing.T) {
	end := newEnd(t)
	p := join(t, end)
	held := func() int64 {
		var stat unix.Stat_t
		fixture.Must(t, unix.Fstat(p.file, &stat))
		return stat.Blocks * 512
	}
	fixture.Must(t, end.Send("large", end.Filled(1, bulkSize).All(), 0))
	p.await(func() bool { return held() >= bulkSize })
	for header := uint64(0); header&last == 0; {
		header, _ = p.take()
	}
	end.Expect(fixture.Sent("large"))
	p.await(func() bool { return held() <= 64<<10 })
}
