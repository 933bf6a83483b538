package nddebug

import (
	"bufio"
	"cmp"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
)

// The page is written without html/template, whose use of reflection would keep the linker
// from dropping any exported method of the program. Only writeRow writes what varies.
const pageStart = `<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<title>netdirect</title>
<style>
body { font-family: sans-serif }
table { border-collapse: collapse }
th, td { border: 1px solid #bbb; padding: 0.2em 0.5em; text-align: left; vertical-align: top }
</style>
<h1>netdirect</h1>
<p><a href="?">All connections</a> | <a href="?stalled=1s">Stalled for a second</a> |
<a href="?format=json">JSON</a> | <a href="?format=prometheus">Prometheus</a></p>
`

func writePage(w *bufio.Writer, s *snapshot) {
	fmt.Fprint(w, pageStart)
	if len(s.Peers) > 0 {
		writeTable(w, "Peers", s.Peers, []any{"ID", "Owner", "This side", "Without a rail", "Rails"},
			func(p *peer) []any {
				return []any{p.ID, p.Owner + " " + p.Label, p.Side, seconds(p.Down), describeRails(p.Rails)}
			})
	}
	writeConnections(w, s.Connections)
	writeTable(w, "Adapters", s.Adapters,
		[]any{"ID", "Provider", "Address", "Device", "Port", "Error", "Queue pairs", "Longest stall", "Counters"},
		func(a *adapter) []any {
			return []any{a.ID, a.Provider, a.Address, a.Device, unlessZero(a.Port), a.Error, listOf(a.QueuePairs), seconds(a.Stalled), listOf(a.Counters)}
		})
	if len(s.Ports) > 0 {
		writeTable(w, "Ports", s.Ports, []any{"Device", "Port", "State", "Counters of all users"},
			func(p *port) []any { return []any{p.Device, p.Number, p.State, listOf(p.Counters)} })
	}
	fmt.Fprintln(w, "</html>")
}

// writeConnections puts the longest stalls first. Whole seconds keep busy connections in their order.
func writeConnections(w *bufio.Writer, connections []connection) {
	slices.SortStableFunc(connections, func(x, y connection) int { return cmp.Compare(int(y.Stalled), int(x.Stalled)) })
	writeTable(w, "Connections", connections,
		[]any{
			"ID", "Adapter", "Number", "Owner", "Local", "Peer", "State", "Stalled", "Waits for", "Oldest",
			"Initiator queue", "Receive queue", "Receive idle", "Late Receives", "Read limits", "Note",
		},
		func(c *connection) []any {
			var late any = "unknown"
			if c.LateReceives != nil {
				late = *c.LateReceives
			}
			return []any{
				c.ID, c.Adapter, unlessZero(c.Number), c.Owner + " " + c.Label, c.Local, c.Peer, c.State + " " + c.Error,
				seconds(c.Stalled), strings.Join(c.WaitsFor, ", "), c.Oldest,
				describeQueue(c.Initiator), describeQueue(c.Receive), seconds(c.ReceiveIdle), late,
				fmt.Sprintf("%d in, %d out", c.InboundReadLimit, c.OutboundReadLimit), c.Note,
			}
		})
}

func describeRails(rails []rail) string {
	var parts []string
	for _, r := range rails {
		state := "up"
		if !r.Up {
			state = "down with " + r.LastError
		}
		parts = append(parts, fmt.Sprintf("%d: %s %s", r.Number, r.Remote, state))
	}
	return strings.Join(parts, ", ")
}

func describeQueue(q workQueue) string {
	text := fmt.Sprintf("%d of %d outstanding, %d results to take, %d finished, full %d times", q.Outstanding, q.Depth, q.Results, q.Finished, q.Full)
	if q.Shared {
		return "shared: " + text
	}
	return text
}

func writeTable[T any](w *bufio.Writer, title string, items []T, headings []any, cellsOf func(*T) []any) {
	fmt.Fprintf(w, "<h2>%s (%d)</h2>\n<table>\n", title, len(items))
	writeRow(w, "th", headings)
	for i := range items {
		writeRow(w, "td", cellsOf(&items[i]))
	}
	fmt.Fprintln(w, "</table>")
}

func writeRow(w *bufio.Writer, tag string, cells []any) {
	fmt.Fprint(w, "<tr>")
	for _, cell := range cells {
		fmt.Fprintf(w, "<%s>%s</%[1]s>", tag, html.EscapeString(strings.TrimSpace(fmt.Sprint(cell))))
	}
	fmt.Fprintln(w, "</tr>")
}

func seconds(value float64) string { return fmt.Sprintf("%.1f s", value) }

func unlessZero[N int | uint32](number N) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprint(number)
}

func listOf[K ~string, V int | uint64](counts map[K]V) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s: %d", name, counts[name]))
	}
	return strings.Join(parts, ", ")
}
