package shm

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/internal/base/cpu"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// clientVariable marks the process that plays the client.
const clientVariable = "SHM_TEST_CLIENT"

// A voice is one of the two processes that run a test together.
type voice struct {
	*fixture.Node
	t        *testing.T
	isClient bool
	killed   bool // the server has killed the client
	in       *json.Decoder
	out      *json.Encoder
}

// duet starts the running test again in a second process, as the client. Each
// process gets its own voice.
func duet(t *testing.T) *voice {
	v := &voice{Node: fixture.Open(t, target), t: t, isClient: os.Getenv(clientVariable) != ""}
	if v.isClient {
		in, out := os.NewFile(3, "from the server"), os.NewFile(4, "to the server")
		v.in, v.out = json.NewDecoder(in), json.NewEncoder(out)
		return v
	}
	theirIn, out, err := os.Pipe()
	fixture.Must(t, err)
	in, theirOut, err := os.Pipe()
	fixture.Must(t, err)
	var printed bytes.Buffer
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	client := exec.CommandContext(fixture.Context(t), os.Args[0], "-test.run", only)
	client.Env, client.ExtraFiles = append(os.Environ(), clientVariable+"=1"), []*os.File{theirIn, theirOut}
	client.Stdout, client.Stderr = &printed, &printed
	fixture.Must(t, client.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		out.Close()
		if err := client.Wait(); err != nil && !v.killed {
			t.Errorf("the client: %v\n%s", err, &printed)
		}
		in.Close()
	})
	v.in, v.out = json.NewDecoder(in), json.NewEncoder(out)
	return v
}

// swap returns the other process's value, once both have come this far.
func swap[V any](v *voice, mine V) (theirs V) {
	v.t.Helper()
	cpu.Sync()
	fixture.Must(v.t, v.out.Encode(mine))
	fixture.Must(v.t, v.in.Decode(&theirs))
	cpu.Sync()
	return theirs
}

func (v *voice) meet() { v.t.Helper(); swap(v, 0) }

// A place is memory of the other process.
type place struct {
	Address uint64
	Token   uint32
}

func (v *voice) swapPlaces(address uint64, token nd.RemoteToken) (uint64, nd.RemoteToken) {
	v.t.Helper()
	theirs := swap(v, place{address, uint32(token)})
	return theirs.Address, nd.RemoteToken(theirs.Token)
}

// listen returns the server's listener, of which the client gets only the address.
func (v *voice) listen() (listener fixture.Listener) {
	if v.isClient {
		return fixture.Listener{Address: swap(v, netip.AddrPort{})}
	}
	listener = v.Listen(0)
	swap(v, listener.Address)
	return listener
}

func (v *voice) join(end *fixture.End, listener fixture.Listener, terms cm.Params) {
	v.t.Helper()
	ctx := fixture.Context(v.t)
	if v.isClient {
		fixture.Must(v.t, end.Connector.Connect(ctx, end.QueuePair, listener.Address, terms))
		fixture.Must(v.t, end.Connector.CompleteConnect(ctx))
	} else {
		fixture.Must(v.t, listener.GetConnectionRequest(ctx, end.Connector))
		fixture.Must(v.t, end.Connector.Accept(ctx, end.QueuePair, terms))
	}
}

func (v *voice) connected(config qp.Config) *fixture.End {
	v.t.Helper()
	end := v.NewEnd(config)
	v.join(end, v.listen(), fixture.Reads)
	return end
}
