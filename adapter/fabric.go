package adapter

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/netdirect-go/netdirect/internal/core/device"
)

// WithTrafficClass sets the default for cm.Params.TrafficClass. Its variable is
// ND_TRAFFIC_CLASS, which takes the whole byte, as in 104 or 0x68, or a DSCP, as in "dscp 26"
// or AF31.
func WithTrafficClass(class int) Option {
	return func(s *settings) { s.device.Tuning.TrafficClass = class }
}

// WithACKTimeout sets the default for cm.Params.ACKTimeout. Its variable is ND_ACK_TIMEOUT.
func WithACKTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.device.Tuning.ACKTimeout = timeout }
}

// WithRetryCount sets the default for cm.Params.RetryCount. Its variable is ND_RETRY_COUNT.
func WithRetryCount(count int) Option {
	return func(s *settings) { s.device.Tuning.RetryCount = count }
}

// WithReceiveWait sets the default for cm.Params.ReceiveWait. Its variable is ND_RECEIVE_WAIT,
// which also takes "forever".
func WithReceiveWait(wait time.Duration) Option {
	return func(s *settings) { s.device.Tuning.ReceiveWait = wait }
}

// WithRelaxedOrdering registers memory so that a card's writes to it may pass each
// other on PCIe, which some hosts need for full bandwidth. Data is still in place
// when its result comes, but the adapter lacks [nd.AdapterInOrderDMA], so a program
// must not poll the last byte of a Write. The software providers ignore it. Its
// variable is ND_RELAXED_ORDERING.
func WithRelaxedOrdering(relaxed bool) Option {
	return func(s *settings) { s.device.RelaxedOrdering = relaxed }
}

func fabricFromEnvironment(s *settings) error {
	return cmp.Or(
		fromEnvironment(s, "ND_TRAFFIC_CLASS", `a byte such as 104 or 0x68, or a DSCP up to 63 such as "dscp 26" or AF31`,
			inRange(parseTrafficClass, WithTrafficClass), WithTrafficClass),
		fromEnvironment(s, "ND_ACK_TIMEOUT", "a duration up to 2h26m with its unit, such as 67ms, which verbs would call 14",
			inRange(parseDuration, WithACKTimeout), WithACKTimeout),
		fromEnvironment(s, "ND_RETRY_COUNT", "a whole number from 1 to 7, or 0 for the default",
			inRange(strconv.Atoi, WithRetryCount), WithRetryCount),
		fromEnvironment(s, "ND_RECEIVE_WAIT", "a duration with its unit, such as 10ms, or forever",
			inRange(parseWait, WithReceiveWait), WithReceiveWait),
		fromEnvironment(s, "ND_RELAXED_ORDERING", "1 or 0", parseSwitch, WithRelaxedOrdering),
	)
}

// inRange has parse refuse what the option would, so that the error names the variable.
func inRange[T int | time.Duration](parse func(string) (T, error), option func(T) Option) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		var trial settings
		option(value)(&trial)
		return value, cmp.Or(err, device.CheckTuning(trial.device.Tuning))
	}
}

func parseWait(text string) (time.Duration, error) {
	switch text {
	case "forever", "for ever", "inf", "infinite", "infinity", "unlimited":
		return math.MaxInt64, nil
	}
	return parseDuration(text)
}

// parseTrafficClass takes a bare number for the whole byte, as do the kernel,
// perftest and NCCL. Switches are set up by DSCP, which is its upper six bits.
func parseTrafficClass(text string) (int, error) {
	rest, isDSCP := strings.CutPrefix(text, "dscp")
	if isDSCP {
		text = strings.TrimLeft(rest, " \t:=")
	}
	if dscp, isName := dscpNamed(text); isName {
		return dscp << 2, nil
	}
	digits, isHex := strings.CutPrefix(text, "0x")
	base := 10 // also after a leading zero
	if isHex {
		base = 16
	}
	number, err := strconv.ParseUint(digits, base, 8)
	if isDSCP {
		number <<= 2
	}
	return int(number), err
}

// dscpNamed knows the names of RFC 2474, 2597 and 3246.
func dscpNamed(name string) (dscp int, known bool) {
	digit := func(i int) int { return int(name[i] - '0') }
	switch {
	case name == "ef":
		return 46, true
	case len(name) == 3 && name >= "cs0" && name <= "cs7":
		return 8 * digit(2), true
	case len(name) == 4 && name >= "af11" && name <= "af43" && name[3] >= '1' && name[3] <= '3':
		return 8*digit(2) + 2*digit(3), true
	}
	return 0, false
}
