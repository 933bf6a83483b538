package nd_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

// The values cross the wire and logs of ported programs, so they are spelled out
// here as Microsoft's headers have them.
func TestStatusesHaveTheValuesAndNamesOfND2(t *testing.T) {
	names := map[nd.Status]string{
		0x00000000: "ND_SUCCESS", 0x00000102: "ND_TIMEOUT", 0x00000103: "ND_PENDING",
		0x80000005: "ND_BUFFER_OVERFLOW", 0x80000011: "ND_DEVICE_BUSY", 0x8000001A: "ND_NO_MORE_ENTRIES",
		0xC0000001: "ND_UNSUCCESSFUL", 0xC0000005: "ND_ACCESS_VIOLATION", 0xC0000008: "ND_INVALID_HANDLE",
		0xC000000D: "ND_INVALID_PARAMETER", 0xC0000010: "ND_INVALID_DEVICE_REQUEST", 0xC0000017: "ND_NO_MEMORY",
		0xC0000030: "ND_INVALID_PARAMETER_MIX", 0xC000003C: "ND_DATA_OVERRUN", 0xC0000043: "ND_SHARING_VIOLATION",
		0xC000009A: "ND_INSUFFICIENT_RESOURCES", 0xC00000A3: "ND_DEVICE_NOT_READY", 0xC00000B5: "ND_IO_TIMEOUT",
		0xC00000BB: "ND_NOT_SUPPORTED", 0xC00000E5: "ND_INTERNAL_ERROR", 0xC0000120: "ND_CANCELED",
		0xC000013D: "ND_REMOTE_ERROR", 0xC0000141: "ND_INVALID_ADDRESS", 0xC0000184: "ND_INVALID_DEVICE_STATE",
		0xC0000206: "ND_INVALID_BUFFER_SIZE", 0xC0000209: "ND_TOO_MANY_ADDRESSES", 0xC000020A: "ND_ADDRESS_ALREADY_EXISTS",
		0xC0000236: "ND_CONNECTION_REFUSED", 0xC000023A: "ND_CONNECTION_INVALID", 0xC000023B: "ND_CONNECTION_ACTIVE",
		0xC000023C: "ND_NETWORK_UNREACHABLE", 0xC000023D: "ND_HOST_UNREACHABLE", 0xC0000241: "ND_CONNECTION_ABORTED",
		0xC00002B6: "ND_DEVICE_REMOVED",
		0xC000003E: "STATUS_DATA_ERROR", 0xC00000CC: "STATUS_BAD_NETWORK_NAME",
		0xC000020C: "STATUS_CONNECTION_DISCONNECTED", 0xC0000238: "STATUS_ADDRESS_ALREADY_ASSOCIATED",
		0xC0001234: "status 0xC0001234",
	}
	for n := range nd.Status(10) {
		names[0xC00000EF+n] = fmt.Sprint("ND_INVALID_PARAMETER_", uint32(n+1))
	}
	for status, name := range names {
		if status.String() != name || status.Error() != name {
			t.Errorf("%#x is %q and %q, want %q", uint32(status), status.String(), status.Error(), name)
		}
		if want := name != "ND_SUCCESS" && name != "ND_TIMEOUT" && name != "ND_PENDING"; status.Failed() != want {
			t.Errorf("%v.Failed() is %v", status, !want)
		}
	}
}

func TestStatusOfFindsTheStatusInAnyWrapping(t *testing.T) {
	failure := &nd.Error{Status: nd.IOTimeout, Err: context.DeadlineExceeded}
	for _, c := range []struct {
		err  error
		want nd.Status
	}{
		{nil, nd.Success},
		{nd.Pending, nd.Pending},
		{failure, nd.IOTimeout},
		{fmt.Errorf("dialling: %w", failure), nd.IOTimeout},
		{errors.Join(io.EOF, nd.Canceled), nd.Canceled},
		{io.EOF, nd.Unsuccessful},
	} {
		if got := nd.StatusOf(c.err); got != c.want {
			t.Errorf("StatusOf(%v) is %v, want %v", c.err, got, c.want)
		}
	}
	if !errors.Is(failure, nd.IOTimeout) || !errors.Is(failure, context.DeadlineExceeded) || errors.Is(failure, nd.Canceled) {
		t.Error("an Error must match its status and its cause, and nothing else")
	}
}

func TestErrorTextLeavesOutWhatIsMissing(t *testing.T) {
	for want, err := range map[string]*nd.Error{
		"ND_CANCELED":                      {Status: nd.Canceled},
		"Send (ND_CANCELED)":               {Status: nd.Canceled, Op: "Send"},
		"Send: flushed: EOF (ND_CANCELED)": {Status: nd.Canceled, Op: "Send", Detail: "flushed", Err: io.EOF},
		"Close: stuck (ND_UNSUCCESSFUL)":   {Status: nd.Unsuccessful, Op: "Close", Err: errors.Join(&nd.Error{Status: nd.Unsuccessful, Detail: "stuck"})},
	} {
		if err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestResultErrNamesTheRequestAndWhereToLook(t *testing.T) {
	if err := (nd.Result{RequestType: nd.RequestTypeRead}).Err(); err != nil {
		t.Errorf("a success has the error %v", err)
	}
	for status, want := range map[nd.Status]string{
		nd.AccessViolation: "Read: access to memory was refused, which ended the connection; QueuePair.Err has the details (ND_ACCESS_VIOLATION)",
		nd.Canceled:        "Read: the connection has ended; QueuePair.Err tells why (ND_CANCELED)",
	} {
		if err := (nd.Result{RequestType: nd.RequestTypeRead, Status: status}).Err(); err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
