package nd

import "fmt"

// A Status is the outcome of a call or request, with the value that ND2 gives
// it. It is an error, so errors.Is(err, nd.Canceled) tests for one.
//
//nolint:errname // as in ND2, not every status is a failure
type Status uint32

// The statuses of ND2, and the four NTSTATUS codes that its providers also return.
//
//nolint:errname // they keep ND2's names
const (
	Success                  Status = 0x00000000 // the request did what was asked
	Timeout                  Status = 0x00000102 // never returned here; a context that expires gives IOTimeout
	Pending                  Status = 0x00000103 // an Async call was accepted and its Overlapped will complete
	BufferOverflow           Status = 0x80000005 // a request is too long, or a queue too small for its contents
	DeviceBusy               Status = 0x80000011 // the object is still in use
	NoMoreEntries            Status = 0x8000001A // the queue is full
	Unsuccessful             Status = 0xC0000001 // a failure that no other status describes
	AccessViolation          Status = 0xC0000005 // a token, its rights or its bounds do not allow the access
	InvalidHandle            Status = 0xC0000008 // the object is closed
	InvalidParameter         Status = 0xC000000D // an argument is out of range
	InvalidDeviceRequest     Status = 0xC0000010 // the request is malformed
	NoMemory                 Status = 0xC0000017 // the system has no memory to give
	InvalidParameterMix      Status = 0xC0000030 // the arguments do not fit together
	DataOverrun              Status = 0xC000003C // too many SGEs, or a message longer than its Receive
	DataError                Status = 0xC000003E // the peer could not accept the request
	SharingViolation         Status = 0xC0000043 // the address and port are in use
	InsufficientResources    Status = 0xC000009A // a limit of the device or the process is reached
	DeviceNotReady           Status = 0xC00000A3 // the device, its driver or its library cannot be used
	IOTimeout                Status = 0xC00000B5 // the peer did not respond, or a deadline passed
	NotSupported             Status = 0xC00000BB // the adapter lacks the feature
	BadNetworkName           Status = 0xC00000CC // the destination is not the address of a host
	InternalError            Status = 0xC00000E5 // the device reported a fault of its own
	InvalidParameter1        Status = 0xC00000EF // argument 1 of the ND2 method is wrong
	InvalidParameter2        Status = 0xC00000F0 // argument 2 of the ND2 method is wrong
	InvalidParameter3        Status = 0xC00000F1 // argument 3 of the ND2 method is wrong
	InvalidParameter4        Status = 0xC00000F2 // argument 4 of the ND2 method is wrong
	InvalidParameter5        Status = 0xC00000F3 // argument 5 of the ND2 method is wrong
	InvalidParameter6        Status = 0xC00000F4 // argument 6 of the ND2 method is wrong
	InvalidParameter7        Status = 0xC00000F5 // argument 7 of the ND2 method is wrong
	InvalidParameter8        Status = 0xC00000F6 // argument 8 of the ND2 method is wrong
	InvalidParameter9        Status = 0xC00000F7 // argument 9 of the ND2 method is wrong
	InvalidParameter10       Status = 0xC00000F8 // argument 10 of the ND2 method is wrong
	Canceled                 Status = 0xC0000120 // the request was flushed or canceled
	RemoteError              Status = 0xC000013D // the request failed at the peer
	InvalidAddress           Status = 0xC0000141 // no adapter serves the address
	InvalidDeviceState       Status = 0xC0000184 // the object's state does not allow the call
	InvalidBufferSize        Status = 0xC0000206 // a buffer is empty or longer than its limit
	TooManyAddresses         Status = 0xC0000209 // no port is free
	AddressAlreadyExists     Status = 0xC000020A // a connection between the same two ports exists
	ConnectionDisconnected   Status = 0xC000020C // one side ended the connection in order
	ConnectionRefused        Status = 0xC0000236 // no listener, a full backlog, or a Reject
	AddressAlreadyAssociated Status = 0xC0000238 // the object is bound already
	ConnectionInvalid        Status = 0xC000023A // the call needs a connection and there is none
	ConnectionActive         Status = 0xC000023B // the connector or queue pair has a connection already
	NetworkUnreachable       Status = 0xC000023C // no route leads to the network
	HostUnreachable          Status = 0xC000023D // the host cannot be reached
	ConnectionAborted        Status = 0xC0000241 // the peer gave up, vanished or broke the protocol
	DeviceRemoved            Status = 0xC00002B6 // the device is gone; only Close still works

	LocalLength       = DataOverrun          // the name in version 1 of the SPI
	InvalidationError = InvalidDeviceRequest // the name in version 1 of the SPI
)

var statusNames = map[Status]string{
	Success:                  "ND_SUCCESS",
	Timeout:                  "ND_TIMEOUT",
	Pending:                  "ND_PENDING",
	BufferOverflow:           "ND_BUFFER_OVERFLOW",
	DeviceBusy:               "ND_DEVICE_BUSY",
	NoMoreEntries:            "ND_NO_MORE_ENTRIES",
	Unsuccessful:             "ND_UNSUCCESSFUL",
	AccessViolation:          "ND_ACCESS_VIOLATION",
	InvalidHandle:            "ND_INVALID_HANDLE",
	InvalidParameter:         "ND_INVALID_PARAMETER",
	InvalidDeviceRequest:     "ND_INVALID_DEVICE_REQUEST",
	NoMemory:                 "ND_NO_MEMORY",
	InvalidParameterMix:      "ND_INVALID_PARAMETER_MIX",
	DataOverrun:              "ND_DATA_OVERRUN",
	DataError:                "STATUS_DATA_ERROR",
	SharingViolation:         "ND_SHARING_VIOLATION",
	InsufficientResources:    "ND_INSUFFICIENT_RESOURCES",
	DeviceNotReady:           "ND_DEVICE_NOT_READY",
	IOTimeout:                "ND_IO_TIMEOUT",
	NotSupported:             "ND_NOT_SUPPORTED",
	BadNetworkName:           "STATUS_BAD_NETWORK_NAME",
	InternalError:            "ND_INTERNAL_ERROR",
	InvalidParameter1:        "ND_INVALID_PARAMETER_1",
	InvalidParameter2:        "ND_INVALID_PARAMETER_2",
	InvalidParameter3:        "ND_INVALID_PARAMETER_3",
	InvalidParameter4:        "ND_INVALID_PARAMETER_4",
	InvalidParameter5:        "ND_INVALID_PARAMETER_5",
	InvalidParameter6:        "ND_INVALID_PARAMETER_6",
	InvalidParameter7:        "ND_INVALID_PARAMETER_7",
	InvalidParameter8:        "ND_INVALID_PARAMETER_8",
	InvalidParameter9:        "ND_INVALID_PARAMETER_9",
	InvalidParameter10:       "ND_INVALID_PARAMETER_10",
	Canceled:                 "ND_CANCELED",
	RemoteError:              "ND_REMOTE_ERROR",
	InvalidAddress:           "ND_INVALID_ADDRESS",
	InvalidDeviceState:       "ND_INVALID_DEVICE_STATE",
	InvalidBufferSize:        "ND_INVALID_BUFFER_SIZE",
	TooManyAddresses:         "ND_TOO_MANY_ADDRESSES",
	AddressAlreadyExists:     "ND_ADDRESS_ALREADY_EXISTS",
	ConnectionDisconnected:   "STATUS_CONNECTION_DISCONNECTED",
	ConnectionRefused:        "ND_CONNECTION_REFUSED",
	AddressAlreadyAssociated: "STATUS_ADDRESS_ALREADY_ASSOCIATED",
	ConnectionInvalid:        "ND_CONNECTION_INVALID",
	ConnectionActive:         "ND_CONNECTION_ACTIVE",
	NetworkUnreachable:       "ND_NETWORK_UNREACHABLE",
	HostUnreachable:          "ND_HOST_UNREACHABLE",
	ConnectionAborted:        "ND_CONNECTION_ABORTED",
	DeviceRemoved:            "ND_DEVICE_REMOVED",
}

// String returns the name that Microsoft's headers use, such as "ND_CANCELED".
func (s Status) String() string {
	if name, ok := statusNames[s]; ok {
		return name
	}
	return fmt.Sprintf("status 0x%08X", uint32(s))
}

// Error returns the same text as String.
func (s Status) Error() string { return s.String() }

// Failed is Windows' FAILED: true for all but Success, Timeout and Pending.
func (s Status) Failed() bool { return s>>31 != 0 }
