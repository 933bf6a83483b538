package nd_test

import (
	"fmt"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

func TestConstantsHaveTheValuesOfND2(t *testing.T) {
	for value, want := range map[fmt.Stringer]string{
		nd.OpFlags(0):     "0",
		nd.OpFlags(0x1):   "OpSilentSuccess",
		nd.OpFlags(0x2):   "OpReadFence",
		nd.OpFlags(0x4):   "OpSendAndSolicitEvent",
		nd.OpFlags(0x8):   "OpAllowRead",
		nd.OpFlags(0x10):  "OpAllowWrite",
		nd.OpFlags(0x260): "OpInline|OpDefer|0x40",

		nd.MRFlags(0x1):        "MRAllowLocalWrite",
		nd.MRFlags(0x2):        "MRAllowRemoteRead",
		nd.MRFlags(0x5):        "MRAllowRemoteWrite",
		nd.MRFlags(0x80000008): "MRRDMAReadSink|MRDoNotSecureVM",

		nd.AdapterFlags(0x1):     "AdapterInOrderDMA",
		nd.AdapterFlags(0x4):     "AdapterCQInterruptModeration",
		nd.AdapterFlags(0x108):   "AdapterMultiEngine|AdapterCQResize",
		nd.AdapterFlags(0x10000): "AdapterLoopbackConnections",

		nd.NotifyType(0): "NotifyErrors",
		nd.NotifyType(1): "NotifyAny",
		nd.NotifyType(2): "NotifySolicited",
		nd.NotifyType(3): "NotifyType(3)",

		nd.RequestTypeReceive:    "Receive",
		nd.RequestTypeSend:       "Send",
		nd.RequestTypeBind:       "Bind",
		nd.RequestTypeInvalidate: "Invalidate",
		nd.RequestType(4):        "Read",
		nd.RequestType(5):        "Write",
		nd.RequestType(6):        "RequestType(6)",

		// These are not ND2's, and keep clear of its values.
		nd.RequestType(8):           "ReceiveImmediate",
		nd.RequestType(9):           "FetchAndAdd",
		nd.RequestType(10):          "CompareAndSwap",
		nd.RequestType(11):          "RequestType(11)",
		nd.MRFlags(0x40000000):      "MRAllowRemoteAtomic",
		nd.AdapterFlags(0x38000000): "AdapterAtomics|AdapterWriteWithImmediate|AdapterGlobalAtomics",
	} {
		if got := value.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
