package samples

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// objectsIn reads output that must be nothing but JSON objects.
func objectsIn[T any](t *testing.T, output string) (objects []T) {
	t.Helper()
	for line := range strings.Lines(output) {
		var object T
		fixture.Must(t, json.Unmarshal([]byte(line), &object))
		objects = append(objects, object)
	}
	return objects
}

func expectMatch(t *testing.T, output, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(output) {
		t.Errorf("no %q in:\n%s", pattern, output)
	}
}

func withVariable(setting string) func(*exec.Cmd) {
	return func(c *exec.Cmd) { c.Env = append(c.Environ(), setting) }
}

func TestAdapterInfoPrintsWhatQueryReturns(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		want := fixture.Open(t, fixture.Target{Provider: on.provider, Address: on.ip}).Info
		type object struct {
			Provider string
			nd.AdapterInfo
		}
		fixture.Equal(t, "the JSON", objectsIn[object](t, on.bothEnds(t, "ndadapterinfo --json").succeeds()), []object{{on.provider, want}})

		text, inOrder := on.bothEnds(t, "ndadapterinfo").succeeds(), "^"
		for _, field := range reflect.VisibleFields(reflect.TypeFor[nd.AdapterInfo]()) {
			inOrder += field.Name + `: \w*\n`
		}
		expectMatch(t, text, inOrder)
		expectMatch(t, text, fmt.Sprintf(`AdapterId: 0x%08x\n(?s:.*)\tND_ADAPTER_FLAG_LOOPBACK_CONNECTIONS_SUPPORTED\n(?s:.*)Provider: %s\n`, want.AdapterId, on.provider))
		if on.provider == "ibv" {
			expectMatch(t, text, `State: active\n(?s:.*)MTU: [1-9]`)
		}
	})
}

func TestAdapterInfoListsEveryAdapter(t *testing.T) {
	t.Setenv("ND_PROVIDER", "")
	want, err := adapter.List()
	fixture.Must(t, err)
	got := objectsIn[struct {
		nd.AdapterEntry
		Usable bool
	}](t, start(t, "ndadapterinfo --json").succeeds())
	fixture.Equal(t, "the number of adapters", len(got), len(want))
	text := start(t, "ndadapterinfo").succeeds()
	for i, entry := range want[:min(len(got), len(want))] {
		fixture.Equal(t, "a list is null", got[i].Problems == nil || got[i].Addresses == nil || got[i].DeviceNodes == nil, false)
		fixture.Equal(t, "an adapter", fmt.Sprint(got[i].Provider, got[i].Addresses, got[i].Problems, got[i].Usable),
			fmt.Sprint(entry.Provider, entry.Addresses, entry.Problems, entry.Usable()))
		for _, problem := range entry.Problems {
			expectMatch(t, text, regexp.QuoteMeta(fmt.Sprintf("! %v: %s", problem.Kind, problem.Detail)))
		}
	}
	expectMatch(t, text, `(?m)^iwarp on .*\n  Addresses: .*127\.0\.0\.1`)
}

func TestCatChecksTheArgumentAndTheList(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		type object struct {
			Address string
			Listed  bool
		}
		got := objectsIn[object](t, on.bothEnds(t, "ndcat --json").succeeds())
		if got[0] != (object{on.ip.String(), false}) || !slices.Contains(got, object{on.ip.String(), true}) {
			t.Errorf("it checked %v", got)
		}
	})
	file := fixture.TempFile(t)
	fixture.Equal(t, "the output beside a log file", iwarp.bothEnds(t, "ndcat -l "+file).succeeds(), "")
	text, err := os.ReadFile(file)
	fixture.Must(t, err)
	expectMatch(t, string(text), "Validation of full Addresslist passed\n")
	if hardware, _ := adapter.QueryAddressList(nd.QueryExcludeEmulatorAddresses); len(hardware) == 0 {
		start(t, "ndcat --provider ibv").fails("list is empty")
	}
}

func TestRegistrationSamplesReportEverySize(t *testing.T) {
	onEachTarget(t, func(t *testing.T, on target) {
		for line, want := range map[string][]string{
			"ndmrlat":       {"event 1", "event 65536", "port 1", "port 65536"},
			"ndmrrate -t 3": {"3 1", "3 65536"},
		} {
			line += " --size 1,64K --iters 20"
			var got []string
			for _, row := range objectsIn[map[string]any](t, on.bothEnds(t, line+" --json").succeeds()) {
				got = append(got, fmt.Sprintf("%v %v", cmp.Or(row["completion"], row["threads"]), row["size"]))
				fixture.Equal(t, "provider and iterations", []any{row["provider"], row["iterations"]}, []any{on.provider, 20.0})
			}
			fixture.Equal(t, line, got, want)
			expectMatch(t, on.bothEnds(t, line).succeeds(), `Register.*Deregister.*\n +Size .*\n +1( +[\d.]+){5}\n +65536( +[\d.]+){5}\n`)
		}
	})
}

func TestToolsExplainAnAddressThatNothingServes(t *testing.T) {
	t.Setenv("ND_PROVIDER", "")
	for _, program := range []string{"ndadapterinfo", "ndcat", "ndmrlat", "ndmrrate"} {
		start(t, program+" 203.0.113.77").fails(`203\.0\.113\.77 \(ibv: .+; shm: .+; iwarp: .+\); these would work: \[.+\]`)
		start(t, program+" --provider tcp").complains(2, "want ibv, iwarp, shm or ndspi")
	}
}

func TestTheLogIsSilentUnlessAskedFor(t *testing.T) {
	for level, pattern := range map[string]string{"": `^$`, "warn": `^$`, "info": `^time=.* msg="adapter opened" provider=iwarp .*\n$`} {
		p := start(t, "ndadapterinfo --provider iwarp 127.0.0.1", withVariable("ND_LOG="+level))
		p.succeeds()
		expectMatch(t, p.stderr.String(), pattern)
	}
	start(t, "ndadapterinfo", withVariable("ND_LOG=loud")).fails(`ND_LOG is "loud", and must be debug`)
}
