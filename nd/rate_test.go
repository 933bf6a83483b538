package nd_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

// The PathRecord's codes, with the multiples of Linux's ib_rate_to_mult.
var rates = map[nd.Rate]struct {
	gbps     float64
	multiple int
}{
	2: {2.5, 1}, 3: {10, 4}, 4: {30, 12}, 5: {5, 2}, 6: {20, 8}, 7: {40, 16}, 8: {60, 24}, 9: {80, 32},
	10: {120, 48}, 11: {14, 6}, 12: {56, 22}, 13: {112, 45}, 14: {168, 67}, 15: {25, 10}, 16: {100, 40}, 17: {200, 80},
	18: {300, 120}, 19: {28, 11}, 20: {50, 20}, 21: {400, 160}, 22: {600, 240}, 23: {800, 320}, 24: {1200, 480}, 25: {1600, 640},
}

func TestEveryRateCodeConvertsBothWays(t *testing.T) {
	for code := range 256 {
		rate := nd.Rate(code)
		want, known := rates[rate]
		if gbps, ok := rate.Gbps(); gbps != want.gbps || ok != known {
			t.Errorf("code %d is %v Gb/s, %v; want %v, %v", code, gbps, ok, want.gbps, known)
		}
		if multiple, ok := rate.Multiple(); multiple != want.multiple || ok != known {
			t.Errorf("code %d is the multiple %v, %v; want %v, %v", code, multiple, ok, want.multiple, known)
		}
		text := fmt.Sprintf("unknown (code %d)", code)
		if code == 0 {
			text = "port rate"
		} else if known {
			text = fmt.Sprint(want.gbps, " Gb/s")
		}
		if rate.String() != text {
			t.Errorf("code %d is %q, want %q", code, rate, text)
		}
	}
	for want, figures := range rates {
		if got, ok := nd.RateFromGbps(figures.gbps); got != want || !ok {
			t.Errorf("%v Gb/s has the code %d, %v; want %d", figures.gbps, got, ok, want)
		}
		if got, ok := nd.RateFromMultiple(figures.multiple); got != want || !ok {
			t.Errorf("the multiple %d has the code %d, %v; want %d", figures.multiple, got, ok, want)
		}
	}
}

func TestFiguresWithoutACodeAreRefused(t *testing.T) {
	for _, n := range []int{-1, 0, 3, 7, 10000} {
		if rate, ok := nd.RateFromGbps(float64(n)); ok {
			t.Errorf("%d Gb/s became %v", n, rate)
		}
		if rate, ok := nd.RateFromMultiple(n); ok {
			t.Errorf("the multiple %d became %v", n, rate)
		}
	}
}

func TestARateIsReadAsGigabitsAndNeverAsACode(t *testing.T) {
	for text, want := range map[string]nd.Rate{"2.5": nd.Rate2_5, "10": nd.Rate10, "10.0Gb/s": nd.Rate10, "0": nd.RatePort} {
		got := nd.Rate1600
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "3", "-5", "NaN", "fast"} {
		err := new(nd.Rate).UnmarshalText([]byte(text))
		if !errors.Is(err, nd.InvalidParameter) || !strings.Contains(err.Error(), "[2.5 5 10 14 20 ") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
