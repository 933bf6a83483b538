package transfer

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/netdirect-go/netdirect/nddebug"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func debugPage(format string) string {
	page := httptest.NewRecorder()
	nddebug.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/?format="+format, nil))
	return page.Body.String()
}

// awaitRow waits until the handler shows a pattern, and returns its groups.
func awaitRow(t *testing.T, format, pattern string) (groups []string) {
	t.Helper()
	fixture.Eventually(t, func() error {
		page := debugPage(format)
		if groups = regexp.MustCompile(pattern).FindStringSubmatch(page); groups == nil {
			return fmt.Errorf("no row matches %q in\n%s", pattern, page)
		}
		return nil
	})
	return groups[1:]
}

func TestHandlerListsTheRails(t *testing.T) {
	_, remote := newCouple(t, providers()[0]).share(t, "pool", make([]byte, 5000))
	read(t, remote, 0, 4321)
	awaitRow(t, "html", `transfer peer \w{8} rail 0 data.*bytes read: 4321;`)
	awaitRow(t, "html", `transfer peer \w{8} rail 0 control.*Writes may still land: 0`)
}
