package mr_test

import (
	"bytes"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func alloc(t *testing.T, size int) []byte {
	t.Helper()
	buffer, err := mr.Alloc(size)
	must(t, err)
	t.Cleanup(func() { must(t, mr.Free(buffer)) })
	return buffer
}

func wantNoDirectAccess(t *testing.T, buffer []byte, reason string) {
	t.Helper()
	if err := mr.CheckDirectAccess(buffer); !errors.Is(err, nd.NotSupported) || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, want NotSupported with %q", err, reason)
	}
}

func limitDescriptors(t *testing.T, count uint64) {
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: count, Max: limit.Max}))
	t.Cleanup(func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) })
}

func openFiles(t *testing.T, count int) {
	t.Helper()
	for range count {
		file, err := os.Open(os.DevNull)
		must(t, err)
		t.Cleanup(func() { file.Close() })
	}
}

func TestAllocLeavesDescriptorsToTheProgram(t *testing.T) {
	limitDescriptors(t, 1024)
	for _, name := range []string{"at first", "after Free"} {
		t.Run(name, func(t *testing.T) {
			must(t, mr.CheckDirectAccess(alloc(t, 4096)))
			for range 1500 {
				alloc(t, 4096)[0] = 1
			}
			wantNoDirectAccess(t, alloc(t, 4096), "ulimit -n")
			must(t, mr.CheckDirectAccess(alloc(t, 1<<20)))
			for range 1500 {
				alloc(t, 1<<20)
			}
			openFiles(t, 900)
		})
	}
}

func TestAllocTakesNoneOfTheLastDescriptors(t *testing.T) {
	limitDescriptors(t, 1024)
	openFiles(t, 900)
	wantNoDirectAccess(t, alloc(t, 1<<20), "ulimit -n")
}

func TestAProgramCanSeeWhyAccessIsNotDirect(t *testing.T) {
	const reason = "4096 of the allocation's 8192 bytes"
	buffer := alloc(t, 8192)
	must(t, mr.CheckDirectAccess(buffer))
	wantNoDirectAccess(t, buffer[:4096], reason)
	wantNoDirectAccess(t, make([]byte, 8192), "not from mr.Alloc")
	wantNoDirectAccess(t, nil, "not from mr.Alloc")

	for _, c := range []struct {
		provider string
		size     int
		flags    nd.MRFlags
		records  int
	}{
		{"iwarp", 4096, nd.MRAllowRemoteRead, 0},
		{"shm", 4096, nd.MRAllowLocalWrite, 0},
		{"shm", 8192, nd.MRAllowRemoteRead, 0},
		{"shm", 4096, nd.MRAllowRemoteRead, 1},
	} {
		var log bytes.Buffer
		a, err := adapter.Open(netip.MustParseAddr("127.0.0.1"),
			adapter.WithProvider(c.provider), adapter.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		must(t, err)
		for range 2 {
			_, err = a.Register(buffer[:c.size], c.flags)
			must(t, err)
		}
		must(t, a.Close())
		if got := strings.Count(log.String(), "no direct access"); got != c.records || strings.Count(log.String(), reason) != got {
			t.Errorf("%+v: the log is %q", c, log.String())
		}
	}
}
