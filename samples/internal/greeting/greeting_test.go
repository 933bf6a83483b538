package greeting

import (
	"strings"
	"testing"
)

func TestCut(t *testing.T) {
	for _, c := range []struct {
		data, ours string
		peer       Peer
		want       string
	}{
		{"ndkv2rest", "ndkv1", Client, "the client speaks version 2 of ndkv's protocol, and the server version 1; run the same release"},
		{"ndcopy\x02", "ndcopy\x01", Server, "the client speaks version 1 of ndcopy's protocol, and the server version 2; run the same release"},
		{"ndcopy\x01", "ndkv1", Server, "the server is not ndkv"},
		{"ndkv", "ndkv1", Client, "the client is not ndkv"},
		{"", "ndkv1", Client, "the client is not ndkv"},
	} {
		if _, err := Cut([]byte(c.data), c.ours, c.peer); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q from the %s gave %v, want %q", c.data, c.peer, err, c.want)
		}
	}
	if rest, err := Cut([]byte("ndkv1rest"), "ndkv1", Client); err != nil || string(rest) != "rest" {
		t.Errorf("the same version gave %q and %v, want \"rest\"", rest, err)
	}
}
