package ndabi

// A Method is an index into a method table. The comment beside each lists the
// arguments that follow the object: * marks a pointer, ov is an *OVERLAPPED, file
// comes from CreateOverlappedFile, and a *size is a uint32 that holds the size
// of the buffer before the call and the size needed after it.
type Method int

// IUnknown, with which every table begins.
const (
	QueryInterface Method = iota // *iid, *object
	AddRef                       // returns the count
	Release                      // returns the count
	UnknownMethods
)

// IND2Overlapped, with which the tables of completion queues, shared receive
// queues, memory regions, connectors and listeners begin.
const (
	CancelOverlappedRequests = UnknownMethods + iota
	GetOverlappedResult      // ov, wait
	OverlappedMethods
)

// IND2Provider.
const (
	ProviderQueryAddressList = UnknownMethods + iota // *list, *size
	ProviderResolveAddress                           // *sockaddr, length, *adapterID
	ProviderOpenAdapter                              // *iid, adapterID, *object
	ProviderMethods
)

// IND2Adapter.
const (
	AdapterCreateOverlappedFile     = UnknownMethods + iota // *file
	AdapterQuery                                            // *info, *size
	AdapterQueryAddressList                                 // *list, *size
	AdapterCreateCompletionQueue                            // *iid, file, depth, group, affinity, *object
	AdapterCreateMemoryRegion                               // *iid, file, *object
	AdapterCreateMemoryWindow                               // *iid, *object
	AdapterCreateSharedReceiveQueue                         // *iid, file, depth, SGEs, threshold, group, affinity, *object
	AdapterCreateQueuePair                                  // *iid, receive CQ, initiator CQ, context, receive depth, initiator depth, receive SGEs, initiator SGEs, inline size, *object
	AdapterCreateQueuePairWithSrq                           // *iid, receive CQ, initiator CQ, SRQ, context, initiator depth, initiator SGEs, inline size, *object
	AdapterCreateConnector                                  // *iid, file, *object
	AdapterCreateListener                                   // *iid, file, *object
	AdapterMethods
)

// IND2CompletionQueue.
const (
	CQGetNotifyAffinity = OverlappedMethods + iota // *group (uint16), *affinity (uintptr)
	CQResize                                       // depth
	CQNotify                                       // type, ov
	CQGetResults                                   // *results, count; returns a count
	CQMethods
)

// IND2SharedReceiveQueue.
const (
	SRQGetNotifyAffinity = OverlappedMethods + iota // *group (uint16), *affinity (uintptr)
	SRQModify                                       // depth, threshold
	SRQNotify                                       // ov
	SRQReceive                                      // context, *SGEs, count
	SRQMethods
)

// IND2MemoryRegion.
const (
	RegionRegister       = OverlappedMethods + iota // *buffer, length (uintptr), flags, ov
	RegionDeregister                                // ov
	RegionGetLocalToken                             // returns the token
	RegionGetRemoteToken                            // returns the token
	RegionMethods
)

// IND2MemoryWindow.
const (
	WindowGetRemoteToken = UnknownMethods + iota // returns the token
	WindowMethods
)

// IND2QueuePair.
const (
	QPFlush      = UnknownMethods + iota
	QPSend       // context, *SGEs, count, flags
	QPReceive    // context, *SGEs, count
	QPBind       // context, region, window, *buffer, length (uintptr), flags
	QPInvalidate // context, window, flags
	QPRead       // context, *SGEs, count, remote address (uint64), remote token, flags
	QPWrite      // as QPRead
	QPMethods
)

// IND2Connector.
const (
	ConnectorBind             = OverlappedMethods + iota // *sockaddr, length
	ConnectorConnect                                     // QP, *sockaddr, length, inbound limit, outbound limit, *data, length, ov
	ConnectorCompleteConnect                             // ov
	ConnectorAccept                                      // QP, inbound limit, outbound limit, *data, length, ov
	ConnectorReject                                      // *data, length
	ConnectorGetReadLimits                               // *inbound, *outbound
	ConnectorGetPrivateData                              // *data, *size
	ConnectorGetLocalAddress                             // *sockaddr, *size
	ConnectorGetPeerAddress                              // *sockaddr, *size
	ConnectorNotifyDisconnect                            // ov
	ConnectorDisconnect                                  // ov
	ConnectorMethods
)

// IND2Listener.
const (
	ListenerBind                 = OverlappedMethods + iota // *sockaddr, length
	ListenerListen                                          // backlog
	ListenerGetLocalAddress                                 // *sockaddr, *size
	ListenerGetConnectionRequest                            // connector, ov
	ListenerMethods
)
