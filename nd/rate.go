package nd

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Rate is a static rate, in the encoding of an InfiniBand PathRecord and of
// libibverbs. The codes are not in order of speed, so compare their Gbps.
type Rate uint8

// The rates, in Gb/s.
//
//nolint:revive,staticcheck // an underscore stands for the decimal point
const (
	RatePort Rate = 0 // no cap: the port's current rate
	Rate2_5  Rate = 2 // 2.5
	Rate5    Rate = 5
	Rate10   Rate = 3
	Rate14   Rate = 11
	Rate20   Rate = 6
	Rate25   Rate = 15
	Rate28   Rate = 19
	Rate30   Rate = 4
	Rate40   Rate = 7
	Rate50   Rate = 20
	Rate56   Rate = 12
	Rate60   Rate = 8
	Rate80   Rate = 9
	Rate100  Rate = 16
	Rate112  Rate = 13
	Rate120  Rate = 10
	Rate168  Rate = 14
	Rate200  Rate = 17
	Rate300  Rate = 18
	Rate400  Rate = 21
	Rate600  Rate = 22
	Rate800  Rate = 23
	Rate1200 Rate = 24
	Rate1600 Rate = 25
)

const baseGbps = 2.5 // one lane at single data rate

var rateGbps = [...]float64{
	Rate2_5: 2.5, Rate5: 5, Rate10: 10, Rate14: 14, Rate20: 20, Rate25: 25, Rate28: 28, Rate30: 30,
	Rate40: 40, Rate50: 50, Rate56: 56, Rate60: 60, Rate80: 80, Rate100: 100, Rate112: 112, Rate120: 120,
	Rate168: 168, Rate200: 200, Rate300: 300, Rate400: 400, Rate600: 600, Rate800: 800, Rate1200: 1200, Rate1600: 1600,
}

// Gbps returns the nominal rate. It reports false for RatePort and for an unknown code.
func (r Rate) Gbps() (gbps float64, ok bool) {
	if int(r) < len(rateGbps) {
		gbps = rateGbps[r]
	}
	return gbps, gbps != 0
}

// Multiple returns the nearest multiple of 2.5 Gb/s, so 6 for Rate14. It reports
// false where Gbps does.
func (r Rate) Multiple() (multiple int, ok bool) {
	gbps, ok := r.Gbps()
	return int(math.Round(gbps / baseGbps)), ok
}

// RateFromGbps is the inverse of [Rate.Gbps]. It reports false if no code stands for gbps.
func RateFromGbps(gbps float64) (Rate, bool) { return findRate(Rate.Gbps, gbps) }

// RateFromMultiple is the inverse of [Rate.Multiple]. It reports false if no
// code stands for the multiple.
func RateFromMultiple(multiple int) (Rate, bool) { return findRate(Rate.Multiple, multiple) }

func findRate[T comparable](measure func(Rate) (T, bool), want T) (Rate, bool) {
	for r := range Rate(len(rateGbps)) {
		if got, ok := measure(r); ok && got == want {
			return r, true
		}
	}
	return RatePort, false
}

const portRateText = "port rate"

// String returns "2.5 Gb/s", "port rate", or "unknown (code 63)".
func (r Rate) String() string {
	if gbps, ok := r.Gbps(); ok {
		return fmt.Sprintf("%g Gb/s", gbps)
	}
	if r == RatePort {
		return portRateText
	}
	return unknownCode(r)
}

// MarshalText returns the same as String.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what String returns, or a bare number of Gb/s, of which 0
// is RatePort. Its error lists the rates that exist.
func (r *Rate) UnmarshalText(text []byte) error {
	if r == nil {
		return errNil("UnmarshalText", "receiver")
	}
	if rate, ok := codeNamed[Rate](text); ok {
		*r = rate
		return nil
	}
	gbps, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(string(text), "Gb/s")), 64)
	if rate, ok := RateFromGbps(gbps); ok || err == nil && gbps == 0 {
		*r = rate
		return nil
	}
	known := slices.Compact(slices.Sorted(slices.Values(rateGbps[:])))[1:]
	return &Error{Status: InvalidParameter, Detail: fmt.Sprintf("%q is not among the rates, which in Gb/s are %v", text, known)}
}
