package nddebug_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nddebug"
)

func ExampleHandler() {
	mux := http.NewServeMux()
	mux.Handle("/debug/netdirect", nddebug.Handler())
	server := httptest.NewServer(mux) // A program would call http.ListenAndServe("localhost:6060", mux).
	defer server.Close()

	a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"))
	if err != nil {
		log.Panic(err)
	}
	defer a.Close()

	response, err := server.Client().Get(server.URL + "/debug/netdirect?format=json")
	if err != nil {
		log.Panic(err)
	}
	defer response.Body.Close()
	var state struct{ Adapters []struct{ Address string } }
	if err := json.NewDecoder(response.Body).Decode(&state); err != nil {
		log.Panic(err)
	}
	fmt.Println(state.Adapters)
	// Output: [{127.0.0.1}]
}
