package cli

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestSizesAsPeopleTypeThem(t *testing.T) {
	want := []int{4 << 10, 1 << 20}
	for _, line := range []string{
		"4k, 1 MiB", " 4 KB ,1m\r", "4Ki;1Mi", "'4k,1M'", "4096 bytes,1_048_576", "4\u00a0KiB,1\u202fM", "4k,|1m", "4|KiB,|1|MiB", "4|kb,1M",
	} {
		var got []int
		flags := NewFlags("")
		flags.Sizes(&got, "")
		address, err := flags.Parse(strings.Split("--size|"+line+"|m", "|"), io.Discard)
		if !slices.Equal(got, want) || address != "m" || err != nil {
			t.Errorf("%q: got %v and the address %q, %v; want %v and m", line, got, address, err, want)
		}
	}
	if got, err := ParseSizes("64,128,256"); len(got) != 3 {
		t.Errorf("got %v, %v; want three sizes", got, err)
	}
	for list, cause := range map[string]string{
		"4,096": "thousands", "1,000,000": "thousands", "1.024": "fraction", "4k 8k": "commas", "65 536": "commas", "4k,,8k": "missing",
	} {
		if got, err := ParseSizes(list); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, %v; want an error with %q", list, got, err, cause)
		}
	}
}

func TestCountsAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"1500000", " 1500000\r", "1,500,000", "1_500_000", "1 500 000", "1'500'000", "1.5E6"} {
		if got, err := parseInt(text); got != 1_500_000 || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "1.000", "1,5", "1k", "1.25e1", "1e99", "1 2"} {
		if got, err := parseInt(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func TestRatesAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"2.5", "2,5", "2.5G", " 2.5 Gbps\r", "2.5 gbit/s", "2.5 Gb/s"} {
		if got, err := ParseRate(text); got.String() != "2.5 Gb/s" || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"10 GB/s", "10 Mb/s", "10,000", "11"} {
		if got, err := ParseRate(text); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func TestFlagsAsPeopleTypeThem(t *testing.T) {
	want := parsed{server: true, n: 4, log: "–S", address: "host"}
	for _, line := range []string{"–s —n 4 --LOGFILE –S host", "-s --log-file=–S −N=4 host", "-s -n4 --log_file –S -- host"} {
		if got, err := parse(line, io.Discard); got != want || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", line, got, err, want)
		}
	}
}
