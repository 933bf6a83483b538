package clients

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

var errChanged = errors.New("other bytes came back")

func TestHTTP(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){
		"HTTP1":     (*httptest.Server).Start,
		"HTTP1-TLS": (*httptest.Server).StartTLS,
		"HTTP2-TLS": func(s *httptest.Server) {
			s.EnableHTTP2 = true
			s.StartTLS()
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachServer(t, func(t *testing.T, ctx context.Context, r *route, l net.Listener, address string) {
				abandoned := make(chan struct{})
				server := &httptest.Server{Listener: l, Config: &http.Server{Handler: handler(abandoned)}}
				start(server)
				defer server.Close()
				client := server.Client()
				client.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
					return r.dialer.DialContext(ctx, network, address)
				}
				for range 2 { // the second time on connections that were idle
					eachSizeAtOnce(t, func(data []byte) error { return postEcho(ctx, client, server, data) })
				}
				abandonDownload(ctx, t, client, server.URL, abandoned)
			})
		})
	}
}

// handler closes abandoned once the client of an endless download has left.
func handler(abandoned chan<- struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the client notices what is missing
		_, _ = w.Write(body)
	})
	mux.HandleFunc("GET /endless", func(w http.ResponseWriter, _ *http.Request) {
		defer close(abandoned)
		for err, chunk := error(nil), noise(10_000); err == nil; {
			_, err = w.Write(chunk)
		}
	})
	return mux
}

func postEcho(ctx context.Context, client *http.Client, server *httptest.Server, data []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/echo", bytes.NewReader(data))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case server.EnableHTTP2 != (response.ProtoMajor == 2):
		return fmt.Errorf("the protocol is %s", response.Proto)
	case !bytes.Equal(got, data):
		return errChanged
	}
	return nil
}

func abandonDownload(ctx context.Context, t *testing.T, client *http.Client, url string, abandoned <-chan struct{}) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/endless", nil)
	must(t, err)
	response, err := client.Do(request)
	must(t, err)
	_, err = io.CopyN(io.Discard, response.Body, 100_000)
	must(t, errors.Join(err, response.Body.Close()))
	select {
	case <-abandoned:
	case <-ctx.Done():
		t.Error("the server writes on to a client that has left")
	}
}
