package interop

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestAtomicsAndImmediateDataAgainstC(t *testing.T) {
	devices, program := testenv.NeedDevices(t), filepath.Join(t.TempDir(), "extensions")
	compiler := testenv.NeedProgram(t, cmp.Or(os.Getenv("CC"), "cc"))
	if printed, err := exec.Command(compiler, "-o", program, "testdata/extensions.c", "-lrdmacm", "-libverbs").CombinedOutput(); err != nil {
		t.Logf("%v\n%s", err, printed)
		testenv.Skip(t, testenv.Headers)
	}
	for _, address := range devices {
		if target := fixture.DeviceTarget(address); target.Has(fixture.Extended) && address.Is4() {
			t.Run(target.Name, func(t *testing.T) { serveExtensions(t, target, program) })
		}
	}
}

func serveExtensions(t *testing.T, target fixture.Target, program string) {
	const textSize, inboxAt = 4096, 16
	end, ctx := fixture.Open(t, target).NewEnd(qp.Config{}), fixture.Context(t)
	exposed, inbox, old := end.Register(make([]byte, 8+textSize), fixture.AtomicRights), end.Zeros(64), end.Zeros(16)
	atomic.StoreUint64(exposed.Word(0), 100)
	fixture.Must(t, end.Receive("in", inbox.All()))
	listener := end.Listen(0)
	var printed strings.Builder
	client := exec.CommandContext(ctx, program, target.Address.String(), fmt.Sprint(listener.Address.Port()))
	client.Stdout, client.Stderr = &printed, &printed
	wait := fixture.Go(t, client.Run)

	fixture.Must(t, listener.GetConnectionRequest(ctx, end.Connector))
	grant, err := end.Connector.GetPrivateData()
	fixture.Must(t, err)
	address, token, terms := binary.BigEndian.Uint64(grant), nd.RemoteToken(0), oneRead
	fixture.Must(t, token.UnmarshalBinary(grant[8:12]))
	ownToken, err := exposed.Token().MarshalBinary()
	fixture.Must(t, err)
	terms.PrivateData = append(binary.BigEndian.AppendUint64(nil, exposed.At(0)), ownToken...)
	fixture.Must(t, end.Connector.Accept(ctx, end.QueuePair, terms))

	end.Expect(fixture.ReceivedImmediate("in", textSize, 0x01020304))
	fixture.Equal(t, "the counter", exposed.Load(0), 7)
	fixture.SameBytes(t, "the text", exposed.Bytes[8:], bytes.Repeat([]byte("c"), textSize))
	fixture.SameBytes(t, "the Receive's buffer", inbox.Bytes, make([]byte, 64))

	fixture.Must(t, end.FetchAndAdd(nil, old.SGEs(0, 8), address, token, 30, 0))
	fixture.Must(t, end.CompareAndSwap(nil, old.SGEs(8, 16), address, token, 530, 9, 0))
	fixture.Must(t, end.WriteWithImmediate(nil, end.Register([]byte("hello"), 0).All(), address+inboxAt, token, 0x0a0b0c0d, nd.OpReadFence))
	end.Expect(fixture.Done(nd.RequestTypeFetchAndAdd, nil), fixture.Done(nd.RequestTypeCompareAndSwap, nil), fixture.Done(nd.RequestTypeWrite, nil))
	fixture.Equal(t, "the old values", []uint64{old.Old(0), old.Old(8)}, []uint64{500, 530})
	fixture.Must(t, end.Connector.Disconnect(ctx))
	err = wait()
	fixture.Equal(t, "what the client printed", printed.String(), "added to 100\nswapped 120\nimmediate 0xa0b0c0d after 5 bytes: hello\ncounter 9\n")
	fixture.Must(t, err)
}
