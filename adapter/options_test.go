package adapter

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
)

func settingsWith(t *testing.T, name, value string) *settings {
	t.Helper()
	t.Setenv(name, value)
	s, err := newSettings(nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAProviderIsNamedAsPeopleTypeIt(t *testing.T) {
	for _, name := range []string{"iWARP", "IWARP", " iwarp", "iwarp\r\n", `"iwarp"`, "iwarp\u00a0"} {
		for variable, option := range map[string]string{name: " ", "shm": name} {
			t.Setenv("ND_PROVIDER", variable)
			a, err := Open(netip.MustParseAddr("127.0.0.1"), WithProvider(option))
			if err != nil {
				t.Fatal(err)
			}
			if a.Close(); a.Provider() != "iwarp" {
				t.Errorf("ND_PROVIDER=%q and WithProvider(%q) chose %s", variable, option, a.Provider())
			}
		}
	}
}

func TestASwitchIsSetAsPeopleTypeIt(t *testing.T) {
	for want, values := range map[bool][]string{
		true:  {"1", " 1\r", "T", "tRue", "yes", "ON", "'1'"},
		false: {"0", "0 ", "False", "No", "off", " "},
	} {
		for _, value := range values {
			if got := settingsWith(t, "ND_STRICT", value).device.Strict; got != want {
				t.Errorf("%q: got %v", value, got)
			}
		}
	}
}

func TestADurationIsSetAsPeopleTypeIt(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"0": 0, " 45s\r": 45 * time.Second, "45 S": 45 * time.Second, "45 seconds": 45 * time.Second, "1.5 sec": 1500 * time.Millisecond,
		"100 MS": 100 * time.Millisecond, "100 msec": 100 * time.Millisecond, "1 min 30 s": 90 * time.Second, "2 Hours": 2 * time.Hour,
		"5µs": 5 * time.Microsecond, "": defaultKeepAlive,
	} {
		if got := settingsWith(t, "ND_KEEPALIVE", value).device.KeepAlive; got != want {
			t.Errorf("%q: got %v, want %v", value, got, want)
		}
	}
	for _, value := range []string{"30", "1,500ms", "1 5s", "3 months"} {
		t.Setenv("ND_KEEPALIVE", value)
		if _, err := newSettings(nil); !errors.Is(err, nd.InvalidParameter) || !strings.Contains(err.Error(), "with its unit") {
			t.Errorf("%q: got %v, want an error that asks for a unit", value, err)
		}
	}
}
