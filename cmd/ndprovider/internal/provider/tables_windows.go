package provider

import "github.com/netdirect-go/netdirect/internal/ndabi"

// The classes are filled in by init, since their methods refer to them.
var providerClass, adapterClass, cqClass, srqClass, regionClass, windowClass, pairClass, connectorClass, listenerClass class

// extend fills the start of table with that of the interface that it extends.
func extend(base, table []uintptr) []uintptr {
	copy(table, base)
	return table
}

func init() {
	unknownTable := []uintptr{
		ndabi.QueryInterface: method2(queryInterface),
		ndabi.AddRef:         value0(addRef),
		ndabi.Release:        value0(release),
	}
	overlappedTable := extend(unknownTable, []uintptr{
		ndabi.CancelOverlappedRequests: method0(overlappedObject.CancelOverlappedRequests),
		ndabi.GetOverlappedResult:      method2(overlappedObject.GetOverlappedResult),
	})
	plain := func(iid ndabi.GUID, table []uintptr) class {
		return class{iid: iid, table: extend(unknownTable, table)}
	}
	overlapped := func(iid ndabi.GUID, table []uintptr) class {
		return class{iid: iid, table: extend(overlappedTable, table), overlapped: true}
	}

	providerClass = plain(ndabi.IIDProvider, []uintptr{
		ndabi.ProviderQueryAddressList: method2((*provider).QueryAddressList),
		ndabi.ProviderResolveAddress:   method3((*provider).ResolveAddress),
		ndabi.ProviderOpenAdapter:      method3((*provider).OpenAdapter),
	})
	adapterClass = plain(ndabi.IIDAdapter, []uintptr{
		ndabi.AdapterCreateOverlappedFile:     method1((*openAdapter).CreateOverlappedFile),
		ndabi.AdapterQuery:                    method2((*openAdapter).Query),
		ndabi.AdapterQueryAddressList:         method2((*openAdapter).QueryAddressList),
		ndabi.AdapterCreateCompletionQueue:    method6((*openAdapter).CreateCompletionQueue),
		ndabi.AdapterCreateMemoryRegion:       method3((*openAdapter).CreateMemoryRegion),
		ndabi.AdapterCreateMemoryWindow:       method2((*openAdapter).CreateMemoryWindow),
		ndabi.AdapterCreateSharedReceiveQueue: method8((*openAdapter).CreateSharedReceiveQueue),
		ndabi.AdapterCreateQueuePair:          method10((*openAdapter).CreateQueuePair),
		ndabi.AdapterCreateQueuePairWithSrq:   method9((*openAdapter).CreateQueuePairWithSrq),
		ndabi.AdapterCreateConnector:          method3((*openAdapter).CreateConnector),
		ndabi.AdapterCreateListener:           method3((*openAdapter).CreateListener),
	})
	cqClass = overlapped(ndabi.IIDCompletionQueue, []uintptr{
		ndabi.CQGetNotifyAffinity: method2((*completionQueue).GetNotifyAffinity),
		ndabi.CQResize:            method1((*completionQueue).Resize),
		ndabi.CQNotify:            method2((*completionQueue).Notify),
		ndabi.CQGetResults:        value2((*completionQueue).GetResults),
	})
	srqClass = overlapped(ndabi.IIDSharedReceiveQueue, []uintptr{
		ndabi.SRQGetNotifyAffinity: method2((*sharedReceiveQueue).GetNotifyAffinity),
		ndabi.SRQModify:            method2((*sharedReceiveQueue).Modify),
		ndabi.SRQNotify:            method1((*sharedReceiveQueue).Notify),
		ndabi.SRQReceive:           method3((*sharedReceiveQueue).Receive),
	})
	regionClass = overlapped(ndabi.IIDMemoryRegion, []uintptr{
		ndabi.RegionRegister:       method4((*region).Register),
		ndabi.RegionDeregister:     method1((*region).Deregister),
		ndabi.RegionGetLocalToken:  value0((*region).GetLocalToken),
		ndabi.RegionGetRemoteToken: value0((*region).GetRemoteToken),
	})
	windowClass = plain(ndabi.IIDMemoryWindow, []uintptr{
		ndabi.WindowGetRemoteToken: value0((*window).GetRemoteToken),
	})
	pairClass = plain(ndabi.IIDQueuePair, []uintptr{
		ndabi.QPFlush:      method0((*queuePair).Flush),
		ndabi.QPSend:       method4((*queuePair).Send),
		ndabi.QPReceive:    method3((*queuePair).Receive),
		ndabi.QPBind:       method6((*queuePair).Bind),
		ndabi.QPInvalidate: method3((*queuePair).Invalidate),
		ndabi.QPRead:       method6((*queuePair).Read),
		ndabi.QPWrite:      method6((*queuePair).Write),
	})
	connectorClass = overlapped(ndabi.IIDConnector, []uintptr{
		ndabi.ConnectorBind:             method2((*connector).Bind),
		ndabi.ConnectorConnect:          method8((*connector).Connect),
		ndabi.ConnectorCompleteConnect:  method1((*connector).CompleteConnect),
		ndabi.ConnectorAccept:           method6((*connector).Accept),
		ndabi.ConnectorReject:           method2((*connector).Reject),
		ndabi.ConnectorGetReadLimits:    method2((*connector).GetReadLimits),
		ndabi.ConnectorGetPrivateData:   method2((*connector).GetPrivateData),
		ndabi.ConnectorGetLocalAddress:  method2((*connector).GetLocalAddress),
		ndabi.ConnectorGetPeerAddress:   method2((*connector).GetPeerAddress),
		ndabi.ConnectorNotifyDisconnect: method1((*connector).NotifyDisconnect),
		ndabi.ConnectorDisconnect:       method1((*connector).Disconnect),
	})
	listenerClass = overlapped(ndabi.IIDListener, []uintptr{
		ndabi.ListenerBind:                 method2((*listener).Bind),
		ndabi.ListenerListen:               method1((*listener).Listen),
		ndabi.ListenerGetLocalAddress:      method2((*listener).GetLocalAddress),
		ndabi.ListenerGetConnectionRequest: method2((*listener).GetConnectionRequest),
	})
}
