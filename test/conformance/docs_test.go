package conformance

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

var update = flag.Bool("update", false, "rewrite the table in docs/differences.md")

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestDifferencesPageShowsTheTableThatTheTestsRead(t *testing.T) {
	const path = "../../docs/differences.md"
	page := readPage(t, path)
	parts := regexp.MustCompile(`(?s)^(.*-update -->\n).*(<!-- End of the table.*)$`).FindStringSubmatch(page)
	if parts == nil {
		t.Fatalf("%s lacks the comments around its table", path)
	}
	current := parts[1] + "\n" + traitTable() + "\n" + parts[2]
	if *update {
		must(t, os.WriteFile(path, []byte(current), 0o644))
		return
	}
	fixture.Equal(t, path+", which -update rewrites", page, current)
}

func traitTable() string {
	var table strings.Builder
	table.WriteString("| Behaviour |")
	for _, transport := range fixture.Transports {
		fmt.Fprintf(&table, " %s |", transport)
	}
	table.WriteString(" Where it is no |\n" + strings.Repeat("|---", len(fixture.Transports)+2) + "|\n")
	for _, trait := range fixture.Traits {
		fmt.Fprintf(&table, "| %s |", trait.Behaviour)
		for _, transport := range fixture.Transports {
			switch {
			case fixture.Target{Transport: transport, Strict: true}.Has(trait):
				table.WriteString(" yes |")
			case fixture.Target{Transport: transport}.Has(trait):
				table.WriteString(" yes, unless strict |")
			default:
				table.WriteString(" no |")
			}
		}
		fmt.Fprintf(&table, " %s |\n", trait.Otherwise)
	}
	return table.String()
}

func TestND2PageHasEveryMethod(t *testing.T) {
	page := readPage(t, "../../docs/nd2.md")
	for _, object := range []any{
		(*adapter.Adapter)(nil), (*cq.CompletionQueue)(nil), (*srq.SharedReceiveQueue)(nil), (*qp.QueuePair)(nil),
		(*mr.MemoryRegion)(nil), (*mr.MemoryWindow)(nil), (*cm.Connector)(nil), (*cm.Listener)(nil),
	} {
		kind := reflect.TypeOf(object)
		_, section, _ := strings.Cut(page, ": `"+kind.Elem().String()+"`\n")
		section, _, _ = strings.Cut(section, "\n#")
		for method := range kind.Methods() {
			name := method.Name
			mention := "`" + name
			if blocking, isAsync := strings.CutSuffix(name, "Async"); isAsync {
				mention = "`" + blocking + "` ⏳"
			}
			common := name == "Close" || name == "CancelOverlappedRequests" || name == "GetOverlappedResult"
			if !common && !strings.Contains(section, mention) {
				t.Errorf("the section on %v does not mention %s", kind.Elem(), name)
			}
		}
	}
}
