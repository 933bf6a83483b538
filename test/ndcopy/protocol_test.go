package ndcopy

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestFaultyClients(t *testing.T) {
	zeros := strings.Repeat("\x00", 23)
	open, eager := "\x01"+zeros+"name", "\x02"+zeros+"data"
	withLength := func(kind, length string) string { return kind + zeros[:7] + length + zeros[:16-len(length)] }
	each(t, func(t *testing.T, on target) {
		s := on.serve(t)
		for verdict, messages := range map[string][]string{
			"CRC32C 00000000 were sent": {open, eager, withLength("\x04", "\x04")},
			"header needs 24":           {open, "short"},
			"kind 2 came out of turn":   {eager},
			"kind 1 came out of turn":   {open, open},
			"outside 1 to 262144":       {open, withLength("\x03", "\x01\x00\x04")},
		} {
			if got := verdictOn(t, s, messages); !strings.Contains(got, verdict) {
				t.Errorf("the verdict is %q, want %q", got, verdict)
			}
		}
		for greeting, want := range map[string]string{
			"":           "the client is not ndcopy",
			"ndcopy\x09": "version 9 of ndcopy's protocol, and the server version 2; run the same release at both ends",
		} {
			end := fixture.Open(t, on.Target).NewEnd(qp.Config{})
			err := end.Connector.Connect(fixture.Context(t), end.QueuePair, netip.MustParseAddrPort(s.address), cm.Params{PrivateData: []byte(greeting)})
			fixture.Want(t, err, nd.ConnectionRefused)
			if reason, err := end.Connector.GetPrivateData(); !strings.Contains(string(reason), want) {
				t.Errorf("the rejection says %q (%v), want %q", reason, err, want)
			}
		}
		s.holds(nil)
		s.send("sound", []byte("data")).exits(0)
	})
}

// verdictOn sends the messages, and returns the text of the server's complaint.
func verdictOn(t *testing.T, s *server, messages []string) string {
	const failed, headerSize = 8, 24
	end, ctx := fixture.Open(t, s.on.Target).NewEnd(qp.Config{}), fixture.Context(t)
	receive := func() {
		reply := end.Zeros(512)
		fixture.Must(t, end.Receive(reply.Bytes, []nd.SGE{{Buffer: reply.Bytes, MemoryRegionToken: reply.Region.GetLocalToken()}}))
	}
	for range len(messages) + 1 {
		receive()
	}
	fixture.Must(t, end.Connector.Connect(ctx, end.QueuePair, netip.MustParseAddrPort(s.address), cm.Params{PrivateData: []byte("ndcopy\x02")}))
	fixture.Must(t, end.Connector.CompleteConnect(ctx))
	for _, text := range messages {
		message := end.Register([]byte(text), 0)
		fixture.Must(t, end.Send(nil, []nd.SGE{{Buffer: message.Bytes, MemoryRegionToken: message.Region.GetLocalToken()}}, 0))
	}
	for {
		result := end.Next(nd.RequestTypeReceive)
		fixture.Must(t, result.Err())
		if reply := result.RequestContext.([]byte); reply[0] == failed {
			return string(reply[headerSize:result.BytesTransferred])
		}
	}
}
