package conformance

import (
	"context"
	"reflect"
	"strings"
	"testing"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/cm"
	"github.com/netdirect-go/netdirect/cq"
	"github.com/netdirect-go/netdirect/endpoint"
	"github.com/netdirect-go/netdirect/mr"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/ndnet"
	"github.com/netdirect-go/netdirect/qp"
	"github.com/netdirect-go/netdirect/srq"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

// callEvery calls each method of object with zero arguments, but for a context and
// an Overlapped. It hands check the errors of the methods that return one.
func callEvery(t *testing.T, object any, check func(t *testing.T, method string, err error)) {
	value := reflect.ValueOf(object)
	for i := range value.NumMethod() {
		name, method := value.Type().Method(i).Name, value.Method(i)
		t.Run(name, func(t *testing.T) {
			var arguments []reflect.Value
			for j := range method.Type().NumIn() {
				switch kind := method.Type().In(j); {
				case kind == reflect.TypeFor[context.Context]():
					arguments = append(arguments, reflect.ValueOf(fixture.Context(t)))
				case kind == reflect.TypeFor[*nd.Overlapped]():
					arguments = append(arguments, reflect.ValueOf(new(nd.Overlapped)))
				case !method.Type().IsVariadic() || j < method.Type().NumIn()-1:
					arguments = append(arguments, reflect.Zero(kind))
				}
			}
			for _, result := range method.Call(arguments) {
				if result.Type() == reflect.TypeFor[error]() {
					err, _ := result.Interface().(error)
					check(t, name, err)
				}
			}
		})
	}
}

func wantMissing(t *testing.T, method string, err error) {
	switch method {
	case "Close", "Unwrap", "GetOverlappedResult": // The last concerns only its Overlapped.
		must(t, err)
	default:
		want(t, err, nd.InvalidHandle, "is nil")
		if op := strings.TrimSuffix(method, "Async"); op != "DialContext" && op != "Listen" {
			want(t, err, nd.InvalidHandle, op+": ")
		}
	}
}

func TestNilAndZeroObjectsFailEveryCallAndCloseQuietly(t *testing.T) {
	t.Parallel()
	for _, zero := range []any{
		new(adapter.Adapter), new(adapter.Provider), new(cq.CompletionQueue), new(srq.SharedReceiveQueue), new(qp.QueuePair),
		new(mr.MemoryRegion), new(mr.MemoryWindow), new(mr.Cache), new(cm.Connector), new(cm.Listener),
		new(endpoint.Endpoint), new(endpoint.Listener), new(endpoint.RefusedError),
	} {
		kind := reflect.TypeOf(zero)
		t.Run("zero "+kind.Elem().String(), func(t *testing.T) { callEvery(t, zero, wantMissing) })
		t.Run("nil "+kind.Elem().String(), func(t *testing.T) { callEvery(t, reflect.Zero(kind).Interface(), wantMissing) })
	}
	// The zero values of these are ready to use.
	for _, object := range []any{
		(*nd.Overlapped)(nil), (*nd.CompletionPort)(nil), (*nd.Error)(nil), (*ndnet.Dialer)(nil), (*ndnet.ListenConfig)(nil),
	} {
		t.Run("nil "+reflect.TypeOf(object).Elem().String(), func(t *testing.T) { callEvery(t, object, wantMissing) })
	}
	for _, err := range []error{
		(*nd.RemoteToken)(nil).UnmarshalBinary(make([]byte, 4)), (*nd.RemoteBuffer)(nil).UnmarshalBinary(make([]byte, nd.RemoteBufferSize)),
		(*nd.Rate)(nil).UnmarshalText([]byte("10")), (*nd.PortState)(nil).UnmarshalText([]byte(nd.PortState(1).String())),
	} {
		want(t, err, nd.InvalidHandle)
	}
}

func TestZeroObjectsAreRefusedAsArguments(t *testing.T) {
	each(t, func(t *testing.T, target fixture.Target) {
		client, _ := fixture.Pair(t, target, qp.Config{})
		ctx, listener, buffer := fixture.Context(t), client.Listen(0), client.Zeros(8)
		_, err := client.Adapter.CreateQueuePair(qp.Config{ReceiveCQ: new(cq.CompletionQueue), InitiatorCQ: client.InitiatorCQ})
		want(t, err, nd.InvalidParameter2)
		_, err = client.Adapter.CreateQueuePairWithSrq(new(srq.SharedReceiveQueue), client.Config())
		want(t, err, nd.InvalidParameter4)
		want(t, client.Bind(nil, new(mr.MemoryRegion), client.NewWindow(), buffer.Bytes, 0), nd.InvalidParameter2)
		want(t, client.Bind(nil, buffer.Region, new(mr.MemoryWindow), buffer.Bytes, 0), nd.InvalidParameter3)
		want(t, client.NewConnector().Connect(ctx, new(qp.QueuePair), listener.Address, cm.Params{}), nd.InvalidParameter1)
		want(t, listener.GetConnectionRequest(ctx, new(cm.Connector)), nd.InvalidParameter1)
		want(t, newCache(t, client.Node, 0).Release(new(mr.MemoryRegion)), nd.InvalidParameter)
		_, err = endpoint.DialFrom(ctx, nil, listener.Address.String(), endpoint.Config{})
		want(t, err, nd.InvalidHandle)
		_, err = endpoint.ListenOn(new(adapter.Adapter), client.AnyPort().String())
		want(t, err, nd.InvalidHandle)
	})
}
