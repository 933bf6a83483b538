package adapter

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/wv"
)

func TestFabricSettingsAreSetAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct {
		name   string
		want   wv.Tuning
		values []string
	}{
		{"ND_TRAFFIC_CLASS", wv.Tuning{TrafficClass: 104}, []string{
			"104", " 104\r", `"104"`, "104\u00a0", "\ufeff104", "0104", "0x68", "0X68", "dscp 26", "DSCP=26", "dscp:26", "DSCP26", "dscp 0x1a", "AF31", "dscp af31",
		}},
		{"ND_TRAFFIC_CLASS", wv.Tuning{TrafficClass: 184}, []string{"EF", "0xB8"}},
		{"ND_TRAFFIC_CLASS", wv.Tuning{TrafficClass: 192}, []string{"cs6", "dscp 48"}},
		{"ND_TRAFFIC_CLASS", wv.Tuning{}, []string{"", "0", "CS0", "''"}},
		{"ND_ACK_TIMEOUT", wv.Tuning{ACKTimeout: 500 * time.Microsecond}, []string{"500us", "500 µs", "500 µS", "500 usec", "500 Microseconds", "0.5ms", ".5 ms"}},
		{"ND_RETRY_COUNT", wv.Tuning{RetryCount: 3}, []string{"3", "03", " 3\r\n", "'3'", "+3"}},
		{"ND_RECEIVE_WAIT", wv.Tuning{ReceiveWait: 10 * time.Millisecond}, []string{"10ms", "10 MS"}},
		{"ND_RECEIVE_WAIT", wv.Tuning{ReceiveWait: math.MaxInt64}, []string{"forever", "Infinite", "unlimited "}},
	} {
		for _, value := range c.values {
			if got := settingsWith(t, c.name, value).device.Tuning; got != c.want {
				t.Errorf("%s=%q: got %+v, want %+v", c.name, value, got, c.want)
			}
		}
		t.Setenv(c.name, "")
	}
	if !settingsWith(t, "ND_RELAXED_ORDERING", "On").device.RelaxedOrdering {
		t.Error("ND_RELAXED_ORDERING=On has no effect")
	}
}

func TestABadFabricSettingIsNamedWithItsValue(t *testing.T) {
	for name, values := range map[string][]string{
		"ND_TRAFFIC_CLASS":    {"256", "-1", "dscp 64", "dscp", "0x", "1 04", "104,106", "10.4", "6a", "af51", "af14", "cs8", "lossless"},
		"ND_ACK_TIMEOUT":      {"14", "-1ms", "3h", "1,5ms", "forever"},
		"ND_RETRY_COUNT":      {"8", "-1", "2.5", "infinite"},
		"ND_RECEIVE_WAIT":     {"100", "-1s"},
		"ND_RELAXED_ORDERING": {"2", "auto"},
	} {
		for _, value := range values {
			t.Setenv(name, value)
			if _, err := newSettings(nil); !errors.Is(err, nd.InvalidParameter) || !strings.Contains(err.Error(), fmt.Sprintf("%s is %q, and must be", name, value)) {
				t.Errorf("%s=%q: got %v", name, value, err)
			}
		}
		t.Setenv(name, "")
	}
}

func TestAFabricOptionOverridesItsVariable(t *testing.T) {
	t.Setenv("ND_TRAFFIC_CLASS", "104")
	t.Setenv("ND_RETRY_COUNT", "2")
	s, err := newSettings([]Option{WithTrafficClass(0), WithACKTimeout(time.Second), WithReceiveWait(time.Minute)})
	if want := (wv.Tuning{ACKTimeout: time.Second, RetryCount: 2, ReceiveWait: time.Minute}); err != nil || s.device.Tuning != want {
		t.Fatalf("got %+v and %v, want %+v", s, err, want)
	}
	if _, err := newSettings([]Option{WithRetryCount(8)}); !errors.Is(err, nd.InvalidParameter) {
		t.Errorf("a retry count of 8 gave %v", err)
	}
}
