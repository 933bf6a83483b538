package ndnet

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// errorTraits are what programs look for in an error of package net.
type errorTraits struct {
	Op, Net                    string
	HasTCPAddr                 bool
	SystemCall                 string
	Errno                      syscall.Errno
	Timeout, Temporary         bool
	Closed, Deadline, Canceled bool
	Phrase                     string
}

func traitsOf(t *testing.T, err error) errorTraits {
	t.Helper()
	op, isOp := err.(*net.OpError) //nolint:errorlint // it must not be wrapped
	if !isOp {
		t.Fatalf("got %T %v, want a *net.OpError", err, err)
	}
	traits := errorTraits{
		Op: op.Op, Net: op.Net, Timeout: os.IsTimeout(err), Temporary: op.Temporary(),
		Closed: errors.Is(err, net.ErrClosed), Deadline: errors.Is(err, os.ErrDeadlineExceeded), Canceled: errors.Is(err, context.Canceled),
	}
	_, traits.HasTCPAddr = op.Addr.(*net.TCPAddr)
	phrases := []string{"use of closed network connection", "i/o timeout"}
	if system := new(os.SyscallError); errors.As(err, &system) && errors.As(err, &traits.Errno) {
		traits.SystemCall, phrases = system.Syscall, []string{system.Error()}
	}
	for _, phrase := range phrases {
		if strings.HasSuffix(err.Error(), phrase) {
			traits.Phrase = phrase
		}
	}
	return traits
}

// failures provokes the errors that programs tell apart.
func (on target) failures(t *testing.T) map[string]error {
	errs := map[string]error{}
	oneByte := make([]byte, 1)
	l := on.listen(t)
	address := l.Addr().String()
	_, errs["port in use"] = on.tryListen(t.Context(), address)
	_, errs["foreign address"] = on.tryListen(t.Context(), "203.0.113.9:0")

	client, server := on.dial(t, address), accept(t, l)
	fixture.Must(t, client.SetDeadline(time.Unix(1, 0)))
	_, errs["read deadline"] = client.Read(oneByte)
	_, errs["write deadline"] = client.Write(oneByte)
	fixture.Must(t, errors.Join(client.SetDeadline(time.Now().Add(fixture.Patience)), closeWrite(client)))
	if runtime.GOOS != "windows" { // which has a number of its own for each cause of EPIPE
		_, errs["write after CloseWrite"] = client.Write(oneByte)
	}
	fixture.Must(t, client.Close())
	_, errs["read after Close"] = client.Read(oneByte)
	_, errs["write after Close"] = client.Write(oneByte)
	errs["second Close"], errs["deadline after Close"] = client.Close(), client.SetDeadline(time.Time{})
	readAll(t, server)
	for name := "write after the peer's Close"; errs[name] == nil && runtime.GOOS != "windows"; {
		_, errs[name] = server.Write(oneByte)
	}

	unaccepted := on.dial(t, address)
	fixture.Must(t, l.Close())
	if runtime.GOOS != "windows" { // Wine ends such a stream in order.
		_, errs["reset"] = unaccepted.Read(oneByte)
	}
	_, errs["accept after Close"] = l.Accept()
	_, errs["refused"] = on.dialContext(fixture.Context(t), "tcp", address)
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, errs["canceled dial"] = on.dialContext(canceled, "tcp", address)
	late, cancel := context.WithDeadline(t.Context(), time.Unix(1, 0))
	defer cancel()
	_, errs["late dial"] = on.dialContext(late, "tcp", address)
	return errs
}

func TestErrorsLookLikeThoseOfTCP(t *testing.T) {
	eachBesideTCP(t, func(t *testing.T, on target) {
		ofTCP := reference.failures(t)
		for name, err := range on.failures(t) {
			if got, want := traitsOf(t, err), traitsOf(t, ofTCP[name]); got != want {
				t.Errorf("%s: %v\n got %+v\nwant %+v", name, err, got, want)
			}
		}
	})
}
