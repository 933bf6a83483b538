package adapter_test

import (
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
)

func TestCandidates(t *testing.T) {
	for _, test := range []struct {
		variable, option, want string
		status                 nd.Status
	}{
		{"", "", "ibv shm iwarp", nd.Success},
		{"shm", "", "shm", nd.Success},
		{"shm", "iwarp", "iwarp", nd.Success},
		{"NDSPI", "", "ndspi", nd.Success},
		{"", "roce", "", nd.InvalidParameter},
	} {
		t.Setenv("ND_PROVIDER", test.variable)
		providers, err := adapter.Candidates(adapter.WithProvider(test.option))
		var names []string
		for _, provider := range providers {
			names = append(names, provider.Name())
		}
		if got := strings.Join(names, " "); got != test.want || nd.StatusOf(err) != test.status {
			t.Errorf("%+v: got %q and %v", test, got, err)
		}
	}
}
