package adapter

import (
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/netdirect-go/netdirect/internal/base/fault"
	"github.com/netdirect-go/netdirect/internal/core/device"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

const defaultKeepAlive = 30 * time.Second

// An Option changes how an adapter is chosen, or how it behaves. Each option has an
// environment variable, which it overrides. The variables ignore case, and surrounding spaces
// or quotes. A switch is 1 or 0, yes or no, on or off, or true or false. A duration needs its
// unit, as in 100ms.
type Option func(*settings)

type settings struct {
	provider string
	crcIsSet bool
	device   wv.Options
}

// WithProvider chooses the provider "ibv", "iwarp", "shm" or "ndspi", ignoring case. An empty
// name changes nothing. Its variable is ND_PROVIDER.
func WithProvider(name string) Option {
	return func(s *settings) {
		if name := plain(name); name != "" {
			s.provider = name
		}
	}
}

// WithStrict makes a Send that finds no Receive end the connection at once, as iWARP cards do.
// By default the Send waits for the time of [WithReceiveWait], or without limit on a shared
// receive queue. Test with this option to be sure that a program runs on every card. Its
// variable is ND_STRICT.
func WithStrict(strict bool) Option { return func(s *settings) { s.device.Strict = strict } }

// WithCRC sets whether the iwarp provider asks for a CRC32C on every frame. By default it
// asks, except on loopback. If either side asks, both use it. Its variable is ND_CRC.
func WithCRC(crc bool) Option { return func(s *settings) { s.device.CRC, s.crcIsSet = crc, true } }

// WithInOrderDMA sets whether an RDMA device has [nd.AdapterInOrderDMA]. By default the SDK
// asks the device, and only NVIDIA's cards on x86 ever answer yes. Set it for another card
// only if the makers of the card and of the host guarantee that order. The software providers
// always have the flag. Its variable is ND_IN_ORDER_DMA.
func WithInOrderDMA(inOrder bool) Option { return func(s *settings) { s.device.InOrderDMA = &inOrder } }

// WithKeepAlive sets about how long the network may be silent before the iwarp provider ends a
// connection with [nd.IOTimeout]. The default is 30 seconds. Shorter times than 2 seconds
// count as 2, and 0 leaves the decision to TCP. A peer that is idle or stopped does not count
// as silent. On a card, package ndnet probes an idle connection twice in this time. Its
// variable is ND_KEEPALIVE.
func WithKeepAlive(limit time.Duration) Option {
	return func(s *settings) { s.device.KeepAlive = limit }
}

func newSettings(options []Option) (*settings, error) {
	s := &settings{provider: plain(os.Getenv("ND_PROVIDER")), device: wv.Options{KeepAlive: defaultKeepAlive}}
	const boolean, duration = "1 or 0", "a duration with its unit, such as 100ms or 30s"
	for _, err := range []error{
		fromEnvironment(s, "ND_STRICT", boolean, parseSwitch, WithStrict),
		fromEnvironment(s, "ND_CRC", boolean, parseSwitch, WithCRC),
		fromEnvironment(s, "ND_IN_ORDER_DMA", boolean, parseSwitch, WithInOrderDMA),
		fromEnvironment(s, "ND_KEEPALIVE", duration, parseDuration, WithKeepAlive),
		fabricFromEnvironment(s),
		loggerFromEnvironment(s),
	} {
		if err != nil {
			return nil, err
		}
	}
	for _, option := range options {
		if option != nil {
			option(s)
		}
	}
	if s.device.KeepAlive < 0 {
		return nil, fault.New(nd.InvalidParameter, "the keep-alive is %v, and may not be below 0", s.device.KeepAlive)
	}
	if err := device.CheckTuning(s.device.Tuning); err != nil {
		return nil, err
	}
	return s, nil
}

func fromEnvironment[T bool | int | time.Duration](s *settings, name, expected string, parse func(string) (T, error), option func(T) Option) error {
	text := os.Getenv(name)
	if plain(text) == "" {
		return nil
	}
	value, err := parse(plain(text))
	if err != nil {
		return fault.New(nd.InvalidParameter, "%s is %q, and must be %s", name, text, expected)
	}
	option(value)(s)
	return nil
}

// plain returns a setting without the capitals, spaces and quotes that come from
// people and from files of variables.
func plain(text string) string {
	return strings.ToLower(strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\'' || r == '\ufeff' }))
}

func parseSwitch(text string) (bool, error) {
	switch text {
	case "yes", "y", "on":
		return true, nil
	case "no", "n", "off":
		return false, nil
	}
	return strconv.ParseBool(text)
}

// parseDuration also takes spaces around a unit, and units that are spelled out.
func parseDuration(text string) (time.Duration, error) {
	words := strings.Fields(text)
	for i := 1; i < len(words); i++ {
		if unicode.IsDigit(rune(words[i-1][len(words[i-1])-1])) && unicode.IsDigit(rune(words[i][0])) {
			return 0, strconv.ErrSyntax // "1 5s" is not 15s
		}
	}
	return time.ParseDuration(strings.NewReplacer(
		"microseconds", "us", "microsecond", "us", "milliseconds", "ms", "millisecond", "ms", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h",
	).Replace(strings.Join(words, "")))
}

func (s *settings) forDevice(local netip.Addr) wv.Options {
	options := s.device
	if !s.crcIsSet {
		options.CRC = !local.IsLoopback()
	}
	options.IsTuned = s.crcIsSet && options.CRC || options.Strict || options.KeepAlive != defaultKeepAlive || options.Tuning.TrafficClass != 0
	return options
}
