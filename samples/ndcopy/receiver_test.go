package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Every provider here has shared receive queues, so the receiver is told that it has none.
// The tests of the whole program are in test/ndcopy.
func TestReceiverNeedsNoSharedReceiveQueue(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	must(t, port.Close())
	address := port.Addr().(*net.TCPAddr).AddrPort()
	a, err := adapter.Open(address.Addr(), adapter.WithProvider("iwarp"))
	must(t, err)
	defer a.Close()
	info, err := a.Query()
	must(t, err)
	info.MaxSharedReceiveQueueDepth = 0

	sizes, sources, folder := []int{0, 1, messageSize, 3*credits*pieceSize + 1}, t.TempDir(), t.TempDir()
	served := make(chan error, 1)
	go func() {
		served <- serve(ctx, a, info, options{address: address, folder: folder, count: len(sizes) + 1}, new(draftSet))
	}()
	var sender options
	for _, size := range sizes {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		sender = options{address: address, provider: "iwarp", name: fmt.Sprint(size), file: filepath.Join(sources, "file")}
		must(t, os.WriteFile(sender.file, content, 0o600))
		err := send(ctx, sender)
		for size == 0 && nd.StatusOf(err) == nd.ConnectionRefused { // it does not listen yet
			time.Sleep(10 * time.Millisecond)
			err = send(ctx, sender)
		}
		must(t, err)
		stored, err := os.ReadFile(filepath.Join(folder, sender.name))
		must(t, err)
		if !bytes.Equal(stored, content) {
			t.Fatalf("the file of %d bytes has changed on the way", size)
		}
	}
	if send(ctx, sender) == nil {
		t.Fatal("a file was replaced")
	}
	if err := <-served; nd.StatusOf(err) != nd.Unsuccessful {
		t.Fatalf("the receiver ended with %v, want one failed transfer", err)
	}
}
