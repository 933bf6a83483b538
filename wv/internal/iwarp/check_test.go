package iwarp_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

// patience only turns a hang into a failure.
const patience = time.Minute

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[V comparable](t testing.TB, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func sameText(t testing.TB, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Fatalf("%s: %d bytes differ from the %d wanted, first at %d: got %.16x, want %.16x", what, len(got), len(want), at, got[at:], want[at:])
}

func wantError(t testing.TB, err error, status nd.Status, phrase string) {
	t.Helper()
	if nd.StatusOf(err) != status || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Fatalf("got %v, want %v with %q", err, status, phrase)
	}
}

func start(t testing.TB, call func(*nd.Overlapped) error) *nd.Overlapped {
	t.Helper()
	ov := new(nd.Overlapped)
	wantError(t, call(ov), nd.Pending, "")
	return ov
}

func outcome(t testing.TB, ov *nd.Overlapped) error {
	t.Helper()
	select {
	case <-ov.Done():
	case <-time.After(patience):
		t.Fatalf("the call is still pending after %v", patience)
	}
	return ov.Err()
}

// noise returns bytes that depend on the seed, and of which none is 0.
func noise(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	for i := range data {
		data[i] |= 1
	}
	return string(data)
}

func zeros(size int) string { return string(make([]byte, size)) }

func withAndWithoutCRC(t *testing.T, test func(t *testing.T, crc bool)) {
	t.Run("plain", func(t *testing.T) { test(t, false) })
	t.Run("crc", func(t *testing.T) { test(t, true) })
}
