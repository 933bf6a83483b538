package transfer

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/netdirect-go/netdirect/nddebug"
)

func TestHandlerListsTheRails(t *testing.T) {
	_, remote := newCouple(t, providers()[0]).share(t, "pool", make([]byte, 5000))
	read(t, remote, 0, 4321)
	page := httptest.NewRecorder()
	nddebug.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, row := range []string{`transfer peer \w{8} rail 0 data.*bytes read: 4321;`, `transfer peer \w{8} rail 0 control.*links to fence: 0`} {
		if !regexp.MustCompile(row).Match(page.Body.Bytes()) {
			t.Errorf("no row matches %q in\n%s", row, page.Body)
		}
	}
}
