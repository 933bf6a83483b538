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

func TestAScriptedPeerIsUnderstood(t *testing.T) {
	end := newEnd(t)
	inbox, exposed := end.Zeros(1005), end.Zeros(8)
	fixture.Must(t, end.Receive("in", inbox.All()))
	p := join(t, end)

	large := fixture.Pattern(1, 1000)
	p.put(requests, recordSend|1000<<recordLengthShift, 0, nil, large)
	p.put(requests, recordSend|recordLast|5<<recordLengthShift, 0, nil, []byte("tail!"))
	end.Expect(fixture.Received("in", 1005))
	fixture.SameBytes(t, "the message", inbox.Bytes, append(large, "tail!"...))

	p.put(requests, recordWrite|recordLast|recordWraps|3<<recordLengthShift, 0, targetBody(exposed.At(2), exposed.Token(), 3), []byte("abc"))
	p.await(func() bool { return p.word(theirSide+consumedAt).Load() == ringSize })
	p.put(requests, recordRead|recordLast, 0, targetBody(exposed.At(1), exposed.Token(), 5), nil)
	header, ack, _, data := p.take(responses)
	fixture.Equal(t, "the response's header and ack", []uint64{header, ack}, []uint64{recordResponse | recordLast | 5<<recordLengthShift, ringSize + 64})
	fixture.SameBytes(t, "the response", data, []byte("\x00abc\x00"))

	fixture.Must(t, end.Send("out", inbox.SGEs(0, 1000), nd.OpSendAndSolicitEvent))
	header, _, _, data = p.take(requests)
	fixture.Equal(t, "the Send's header", header, recordSend|recordLast|recordSolicited|1000<<recordLengthShift)
	fixture.SameBytes(t, "the Send", data, large)
	end.ExpectNothing()
	p.acknowledge()
	end.Expect(fixture.Sent("out"))

	// This Write is acknowledged only by the response to the Read behind it.
	fixture.Must(t, end.Write("write", inbox.SGEs(0, 32), 0x1000, 7, 0))
	fixture.Must(t, end.Read("read", exposed.SGEs(0, 2), 0x2000, 7, 0))
	_, _, head, data := p.take(requests)
	fixture.SameBytes(t, "the Write", append(head[:16:16], data...), append(targetBody(0x1000, 7, 32), large[:32]...))
	header, _, head, _ = p.take(requests)
	fixture.Equal(t, "the Read's header", header, recordRead|recordLast)
	fixture.SameBytes(t, "the Read's target", head[:16], targetBody(0x2000, 7, 2))
	p.put(responses, recordResponse|recordLast|2<<recordLengthShift, p.read[requests], nil, []byte("hi"))
	end.Expect(fixture.Done(nd.RequestTypeWrite, "write"), fixture.Done(nd.RequestTypeRead, "read"))
	fixture.SameBytes(t, "what was read", exposed.Bytes[:2], []byte("hi"))
	fixture.Equal(t, "the responses consumed", p.word(theirSide+consumedAt+8).Load(), 64)

	p.word(ourSide + farewellAt).Store(1 << 63)
	fixture.Must(t, p.conn.Close())
	fixture.Want(t, end.AwaitEnd(), nd.ConnectionDisconnected)
}

func TestAnAcknowledgementOfWhatWasNeverSentEndsTheConnection(t *testing.T) {
	end := newEnd(t)
	p := join(t, end)
	p.put(requests, recordWrite|recordLast, 64, nil, nil)
	fixture.Want(t, end.AwaitEnd(), nd.DataError, "claims to have taken 64 bytes of 0")
}

func TestARecordOfAnUnknownKindEndsTheConnection(t *testing.T) {
	end := newEnd(t)
	p, exposed := join(t, end), end.Register(make([]byte, 8), fixture.AtomicRights)
	p.put(requests, recordKind|recordLast, 0, atomicBody(exposed.At(0), exposed.Token(), 1, 0), nil)
	fixture.Want(t, end.AwaitEnd(), nd.DataError, "unknown kind")
	fixture.Equal(t, "the word", exposed.Load(0), 0)
}

func TestAnotherVersionIsRejectedWithOurs(t *testing.T) {
	end := newEnd(t)
	listener := end.Listen(0)
	for name, request := range map[string][]byte{"another version": hello('Q', version+1, ""), "a stranger": []byte("GET / HTTP/1.1")} {
		answer, _ := dial(t, listener, request).hear()
		fixture.Equal(t, "the answer to "+name, string(answer[:5]), "Rndsm")
		fixture.Equal(t, "the version in the answer to "+name, versionOf(answer), version)
	}
	dial(t, listener, hello('Q', version, "data"))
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
	_, _, err = conn.WriteMsgUnix(hello('A', version, ""), unix.UnixRights(file), nil)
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

func TestAnIdleConnectionGivesItsRingBack(t *testing.T) {
	end := newEnd(t)
	p := join(t, end)
	held := func() int64 {
		var stat unix.Stat_t
		fixture.Must(t, unix.Fstat(p.file, &stat))
		return stat.Blocks * 512
	}
	fixture.Must(t, end.Send("large", end.Filled(1, ringSize).All(), 0))
	p.await(func() bool { return held() >= ringSize/2 })
	for header := uint64(0); header&recordLast == 0; {
		header, _, _, _ = p.take(requests)
		p.acknowledge()
	}
	end.Expect(fixture.Sent("large"))
	p.await(func() bool { return held() <= 64<<10 })
}

func TestAnEmptyRingStartsOverAndKeepsAllOfItsRoom(t *testing.T) {
	const first, burst = 20_000, 400_000
	end := newEnd(t)
	p, source := join(t, end), end.Filled(1, burst)
	fixture.Must(t, end.Send("first", source.SGEs(0, first), 0))
	p.take(requests)
	p.acknowledge()
	end.Expect(fixture.Sent("first"))

	fixture.Must(t, end.Send("burst", source.All(), 0))
	var got []byte
	for header := uint64(0); header&recordLast == 0; { // with no acknowledgement
		var data []byte
		header, _, _, data = p.take(requests)
		got = append(got, data...)
	}
	fixture.SameBytes(t, "the burst", got, source.Bytes)
	if start := p.read[requests] - burst; start < ringSize || start > ringSize+4096 {
		t.Errorf("the burst lies at about %d, want the start of the second lap", start)
	}
}
