package ndnet_test

import (
	"context"
	"encoding/json"
	"expvar"
	"fmt"
	"log"

	"github.com/netdirect-go/netdirect/ndnet"
)

// Package expvar serves the figures as JSON, under /debug/vars.
func ExampleReadStats() {
	expvar.Publish("ndnet", expvar.Func(func() any { return ndnet.ReadStats() }))

	listener, err := ndnet.Listen("localhost:0")
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	conn, err := ndnet.Dial(context.Background(), listener.Addr().String())
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()

	var served map[string]int64
	if err := json.Unmarshal([]byte(expvar.Get("ndnet").String()), &served); err != nil {
		log.Panic(err)
	}
	fmt.Println(served["Connections"] > 0, served["RegisteredBytes"] > 0)
	// Output: true true
}
