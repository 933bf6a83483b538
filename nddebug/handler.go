// Package nddebug serves the state of every adapter and connection of the process over HTTP:
// as a page, as JSON, and as Prometheus metrics. It is a package of its own, so that other
// programs do not link net/http. Unlike net/http/pprof, it registers nothing when it is imported.
//
//	http.Handle("/debug/netdirect", nddebug.Handler())
//
// The handler takes two query parameters:
//
//	format=html|json|prometheus  the default is html
//	stalled=DURATION             list only connections that are stalled, and peers that are down, for so long, such as 5s
//
// The peers of package transfer are listed too, with their rails. One that has lost all rails has no
// connection that could stall, so alert on netdirect_peer_down_seconds for those.
//
// The figures of a connection are those of nd.QueuePairStats.
// The handler shows no token and none of the program's data. Of an error it shows only the
// status, because the text may name a token.
// It does show addresses, and it checks no credentials, so serve it only to those who may see them.
package nddebug

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Handler returns a handler that answers GET and HEAD on any path. It changes nothing in a
// connection, and holds no lock of the SDK while it writes to the client.
func Handler() http.Handler { return http.HandlerFunc(serve) }

// A format writes to a buffer. An error there means that the client has left, so nobody checks.
type format struct {
	contentType string
	write       func(*bufio.Writer, *snapshot)
}

var formats = map[string]format{
	"html":       {"text/html; charset=utf-8", writePage},
	"json":       {"application/json", writeJSON},
	"prometheus": {"text/plain; version=0.0.4; charset=utf-8", writeMetrics},
}

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "nddebug: use GET", http.StatusMethodNotAllowed)
		return
	}
	chosen, minStalled, err := parseQuery(r.URL.Query())
	if err != nil {
		http.Error(w, "nddebug: "+err.Error(), http.StatusBadRequest)
		return
	}
	header.Set("Content-Type", chosen.contentType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	out := bufio.NewWriter(w)
	chosen.write(out, takeSnapshot(minStalled))
	out.Flush()
}

func parseQuery(query url.Values) (_ format, minStalled time.Duration, err error) {
	chosen, ok := formats[cmp.Or(query.Get("format"), "html")]
	if !ok {
		return chosen, 0, fmt.Errorf("the format is %q; use html, json or prometheus", query.Get("format"))
	}
	if minStalled, err = time.ParseDuration(cmp.Or(query.Get("stalled"), "0")); err != nil || minStalled < 0 {
		return chosen, 0, fmt.Errorf("stalled is %q; use a duration that is not negative, such as 5s", query.Get("stalled"))
	}
	return chosen, minStalled, nil
}

func writeJSON(w *bufio.Writer, s *snapshot) {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(s)
}
