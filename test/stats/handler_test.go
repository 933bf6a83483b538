package stats

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/netdirect-go/netdirect/internal/label"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/nddebug"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var formats = []string{"html", "json", "prometheus"}

func request(method, query string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	nddebug.Handler().ServeHTTP(response, httptest.NewRequest(method, "/anywhere?"+query, nil))
	return response
}

func get(t *testing.T, query, contentType string) string {
	t.Helper()
	response := request(http.MethodGet, query)
	if got := response.Header().Get("Content-Type"); response.Code != http.StatusOK || !strings.HasPrefix(got, contentType) {
		t.Fatalf("%s: status %d with %q: %s", query, response.Code, got, response.Body)
	}
	return response.Body.String()
}

type object = map[string]any

type report struct{ Adapters, Ports, Connections []object }

func getJSON(t *testing.T, query string) (r report) {
	t.Helper()
	fixture.Must(t, json.Unmarshal([]byte(get(t, "format=json&"+query, "application/json")), &r))
	return r
}

// find returns nil if there is no object with the ID.
func find(objects []object, id any) object {
	if i := slices.IndexFunc(objects, func(o object) bool { return o["id"] == id }); i >= 0 {
		return objects[i]
	}
	return nil
}

func idOf(end *fixture.End) any { return float64(end.Stats().ID) }

// A name that a peer might choose, and how every format must show it.
const (
	awkwardName = "<b>x</b>&\"} 1\nfake_metric{a=\"\\\x1b[2J\u202e\xffé"
	shownName   = `<b>x</b>&"} 1\nfake_metric{a="\\\x1b[2J\u202e\xffé`
)

// stall returns a connection that has carried one message, and whose client has a label and a deferred Send.
func stall(t *testing.T, target fixture.Target) (client, server *fixture.End) {
	t.Helper()
	client, server = fixture.Pair(t, target, qp.Config{InitiatorQueueDepth: 3, ReceiveQueueDepth: 1})
	fixture.Ping(client, server)
	fixture.Must(t, client.Receive(nil, nil))
	fixture.Want(t, client.Receive(nil, nil), nd.NoMoreEntries)
	fixture.Must(t, client.Send(nil, nil, nd.OpDefer))
	label.Set(client.QueuePair, label.Label{Owner: "test", Name: awkwardName, Note: func() string {
		return client.Stats().Owner + strings.Repeat("!", 1000) // which would deadlock under the queue pair's lock
	}})
	client.Stats() // which notices the end of the Ping sooner than the SDK would
	time.Sleep(pause)
	return client, server
}

var shownNote = "test" + strings.Repeat("!", 196) + "..."

func TestJSON(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, server := stall(t, target)
		stats, all := client.Stats(), getJSON(t, "")
		fixture.Equal(t, "the label in Stats", stats.Label, awkwardName)
		got := find(all.Connections, idOf(client))
		want := object{
			"id": idOf(client), "adapter": got["adapter"], "owner": "test", "label": shownName, "note": shownNote,
			"state": "connected", "local": stats.Local.String(), "peer": stats.Peer.String(), "inbound_read_limit": 4.0, "outbound_read_limit": 4.0,
			"initiator": object{"depth": 3.0, "outstanding": 1.0, "results": 0.0, "finished": 1.0, "full": 0.0},
			"receive":   object{"depth": 1.0, "outstanding": 1.0, "results": 0.0, "finished": 0.0, "full": 1.0},
			"oldest":    "Send", "waits_for": []any{"release"},
			"stalled_seconds": max(got["stalled_seconds"].(float64), stats.Stalled.Seconds()),

			"receive_idle_seconds": max(got["receive_idle_seconds"].(float64), stats.ReceiveIdle.Seconds()),
		}
		if isSoftware(target) {
			want["late_receives"] = 0.0
		} else if target.IsDevice() {
			want["number"] = float64(stats.Number)
		}
		fixture.Equal(t, "the connection", got, want)
		checkAdapter(t, client, all, find(all.Adapters, got["adapter"]))

		stalled := getJSON(t, "stalled="+pause.String()).Connections
		if find(all.Connections, idOf(server)) == nil || find(stalled, idOf(server)) != nil || find(stalled, idOf(client)) == nil {
			t.Errorf("of the client and the server, only the client is stalled; the handler lists %v", stalled)
		}
		none := getJSON(t, "stalled=1h")
		fixture.Equal(t, "the connections that are stalled for an hour", none.Connections, []object{})
		checkAdapter(t, client, none, find(none.Adapters, got["adapter"]))

		fixture.Must(t, client.Adapter.Close())
		if after := getJSON(t, ""); find(after.Adapters, got["adapter"]) != nil || find(after.Connections, idOf(client)) != nil {
			t.Errorf("a closed adapter is listed: %v", after)
		}
	})
}

func checkAdapter(t *testing.T, client *fixture.End, r report, got object) {
	t.Helper()
	device, err := client.Adapter.QueryDevice()
	fixture.Must(t, err)
	want := object{
		"id": got["id"], "provider": client.Target.Provider, "address": client.Target.Address.String(),
		"queue_pairs": object{"connected": 1.0}, "stalled_seconds": max(got["stalled_seconds"].(float64), pause.Seconds()),
	}
	if isSoftware(client.Target) {
		want["counters"] = object{"messages_sent": 1.0, "messages_received": 0.0, "bytes_sent": 0.0, "bytes_received": 0.0, "connection_errors": 0.0}
	} else {
		want["device"] = device.Name
	}
	if client.Target.IsDevice() {
		port, err := client.Adapter.QueryPort()
		fixture.Must(t, err)
		want["port"] = float64(port.Number)
		ports := slices.DeleteFunc(r.Ports, func(p object) bool { return p["device"] != device.Name || p["port"] != want["port"] })
		if len(ports) != 1 || ports[0]["state"] != nd.PortActive.String() || len(ports[0]["counters"].(object)) == 0 {
			t.Errorf("the port of two adapters is listed as %v", ports)
		}
		sample := fmt.Sprintf("\nnetdirect_port_active{device=%q,port=\"%d\"} 1\n", device.Name, port.Number)
		fixture.Equal(t, "the samples of the port", strings.Count(get(t, "format=prometheus", "text/plain"), sample), 1)
	}
	fixture.Equal(t, "the adapter", got, want)
}

// rowsOf returns the rows of the page's first table by their headings. A cell with markup in it fails the test.
func rowsOf(t *testing.T, page string) (rows []map[string]string) {
	t.Helper()
	first, _, _ := strings.Cut(page, "</table>")
	document, err := html.Parse(strings.NewReader(first))
	fixture.Must(t, err)
	var headings []string
	for node := range document.Descendants() {
		if node.Type != html.ElementNode || node.Data != "tr" {
			continue
		}
		var cells []string
		for cell := range node.ChildNodes() {
			if text := cell.FirstChild; text == nil {
				cells = append(cells, "")
			} else if cells = append(cells, text.Data); text.Type != html.TextNode || text.NextSibling != nil {
				t.Fatalf("a cell has markup:\n%s", page)
			}
		}
		if headings == nil {
			headings = cells
			continue
		}
		fixture.Equal(t, "the cells in a row", len(cells), len(headings))
		row := map[string]string{}
		for i, heading := range headings {
			row[heading] = cells[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestPage(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		client, _ := stall(t, target)
		stats, rows := client.Stats(), rowsOf(t, get(t, "", "text/html"))
		i := slices.IndexFunc(rows, func(row map[string]string) bool { return row["ID"] == fmt.Sprint(stats.ID) })
		if i < 0 {
			t.Fatalf("connection %d is not among %v", stats.ID, rows)
		}
		for heading, want := range map[string]string{
			"Owner": "test " + shownName, "Note": shownNote, "Peer": stats.Peer.String(), "State": "connected", "Waits for": "release", "Oldest": "Send",
			"Receive queue": "1 of 1 outstanding, 0 results to take, 0 finished, full 1 times",
		} {
			fixture.Equal(t, heading, rows[i][heading], want)
		}
	})
}

func TestNoFormatShowsTokensOrData(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		const data, token, address = "the program's data", 0x7a5c5c7a, 0x6b4d2f1e0000 // The token reads the same in either byte order.
		node := fixture.Open(t, target)
		client, server := node.NewEnd(qp.Config{Context: data}), node.NewEnd(qp.Config{Context: data})
		fixture.Join(client, server)
		memory := node.Register([]byte(data), fixture.AllRights)
		fixture.Must(t, client.Read(data, memory.All(), address, token, 0))
		ends := []error{client.AwaitEnd(), server.AwaitEnd()}
		if isSoftware(target) { // so there is something to leave out
			fixture.Want(t, ends[1], nd.AccessViolation, fmt.Sprintf("%x", token))
		}
		fixture.Equal(t, "the error", find(getJSON(t, "").Connections, idOf(client))["error"], any(nd.StatusOf(ends[0]).String()))
		for _, format := range formats {
			body := get(t, "format="+format, "")
			for _, secret := range []string{"s data", fmt.Sprintf("%x", token), fmt.Sprint(token), fmt.Sprintf("%x", uint64(address)), fmt.Sprint(uint64(address))} {
				if strings.Contains(body, secret) {
					t.Errorf("%s shows %q:\n%s", format, secret, body)
				}
			}
		}
	})
}

func TestTheHandlerRunsBesideTrafficAndClose(t *testing.T) {
	fixture.Each(t, func(t *testing.T, target fixture.Target) {
		var enough atomic.Bool
		defer enough.Store(true)
		wait := fixture.Go(t, func() error {
			for i := 0; !enough.Load(); i++ {
				if response := request(http.MethodGet, "format="+formats[i%len(formats)]); response.Code != http.StatusOK {
					return fmt.Errorf("status %d: %s", response.Code, response.Body)
				}
				time.Sleep(100 * time.Microsecond)
			}
			return nil
		})
		client, server := fixture.Pair(t, target, qp.Config{})
		for range 20 {
			fixture.Ping(client, server)
		}
		fixture.Must(t, server.Receive(nil, nil))
		fixture.Must(t, server.ReceiveCQ.Close())
		fixture.Must(t, client.Adapter.Close())
		enough.Store(true)
		fixture.Must(t, wait())
	})
}

func TestBadRequestsGetTheRemedy(t *testing.T) {
	for _, c := range []struct {
		method, query string
		status        int
		text          string
	}{
		{http.MethodPost, "", http.StatusMethodNotAllowed, "use GET"},
		{http.MethodGet, "format=%3Cb%3E%0A", http.StatusBadRequest, `the format is "<b>\n"; use html, json or prometheus`},
		{http.MethodGet, "stalled=5", http.StatusBadRequest, `stalled is "5"; use a duration`},
		{http.MethodGet, "stalled=-1s", http.StatusBadRequest, "not negative"},
	} {
		response := request(c.method, c.query)
		if response.Code != c.status || !strings.Contains(response.Body.String(), c.text) || !strings.HasPrefix(response.Header().Get("Content-Type"), "text/plain") {
			t.Errorf("%s ?%s: status %d with %v: %s", c.method, c.query, response.Code, response.Header(), response.Body)
		}
	}
}
