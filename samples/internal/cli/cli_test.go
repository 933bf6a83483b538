package cli

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/netdirect-go/netdirect/nd"
)

type parsed struct {
	server, client bool
	n              int
	log, address   string
}

func parse(line string, help io.Writer) (p parsed, err error) {
	flags := NewFlags("Usage: test")
	flags.Bool(&p.server, "-s", "serve")
	flags.Bool(&p.client, "-c", "connect")
	flags.Exclusive("s", "c")
	flags.Int(&p.n, 1, "-n N", "count")
	flags.String(&p.log, "-l, --logFile FILE", "log")
	p.address, err = flags.Parse(strings.Fields(line), help)
	return p, err
}

func TestFlags(t *testing.T) {
	for line, want := range map[string]parsed{
		"":                    {},
		"-s -n 3 host":        {server: true, n: 3, address: "host"},
		"-n 3 host -c":        {client: true, n: 3, address: "host"},
		"-S -N=4 -L x":        {server: true, n: 4, log: "x"},
		"host --logFile -s":   {log: "-s", address: "host"},
		"--logFile=x [::1]:7": {log: "x", address: "[::1]:7"},
	} {
		if got, err := parse(line, io.Discard); got != want || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", line, got, err, want)
		}
	}
}

func TestFlagMistakes(t *testing.T) {
	for _, line := range []string{"-x", "host -x", "-n", "-n 0", "-n two", "-s -C", "one two", "-logfiel"} {
		if _, err := parse(line, io.Discard); !errors.As(err, new(UsageError)) {
			t.Errorf("%q: got %v, want a UsageError", line, err)
		}
	}
}

func TestHelp(t *testing.T) {
	for _, line := range []string{"-h", "-H", "host --help"} {
		var help strings.Builder
		_, err := parse(line, &help)
		if !errors.Is(err, pflag.ErrHelp) || !strings.Contains(help.String(), "-l, --logFile FILE") {
			t.Errorf("%q: got %v and %q", line, err, &help)
		}
	}
}

func TestParseSizes(t *testing.T) {
	want := []int{1, 40, 64 << 10, 2 << 10, 1 << 20, 4 << 20, 1 << 30}
	if got, err := ParseSizes("1,40B,64K,2kb,1MiB,4m,1G"); !slices.Equal(got, want) || err != nil {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for _, list := range []string{"", "0", "-1", "K", "1,", "1.5K", "1T", "1KK", "2G", "9223372036854775807K"} {
		if got, err := ParseSizes(list); err == nil {
			t.Errorf("%q: got %v, want an error", list, got)
		}
	}
}

func TestARangeOfSizesDoubles(t *testing.T) {
	for list, want := range map[string][]int{
		"4K..16K":        {4 << 10, 8 << 10, 16 << 10},
		"3..23,1,8 .. 8": {3, 6, 12, 1, 8},
		"512M..1G":       {512 << 20, 1 << 30},
	} {
		if got, err := ParseSizes(list); !slices.Equal(got, want) || err != nil {
			t.Errorf("%q: got %v, %v; want %v", list, got, err, want)
		}
	}
	for _, list := range []string{"1M..4K", "4K..", "..4K", "0..8", "1..2G", "1..2..4", "1...4"} {
		if got, err := ParseSizes(list); err == nil {
			t.Errorf("%q: got %v, want an error", list, got)
		}
	}
}

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1":        "192.0.2.1:7",
		"192.0.2.1:0":      "192.0.2.1:0",
		"::ffff:192.0.2.1": "192.0.2.1:7",
		"2001:db8::1":      "[2001:db8::1]:7",
		"[2001:db8::1]":    "[2001:db8::1]:7",
		"[fe80::1%eth0]:9": "[fe80::1%eth0]:9",
		"localhost:9":      "127.0.0.1:9",
	} {
		if got, err := ParseAddress(t.Context(), text, 7); got.String() != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", ":9", "300.1.1.1", "192.0.2", "192.0.2.1:65536", "192.0.2.1:x", "2001:db8:::1"} {
		if got, err := ParseAddress(t.Context(), text, 7); !errors.Is(err, nd.InvalidAddress) {
			t.Errorf("%q: got %v, %v; want InvalidAddress", text, got, err)
		}
	}
}
