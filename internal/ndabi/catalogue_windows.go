package ndabi

import (
	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/nd"
)

// The functions that a provider's DLL exports.
const (
	// GetClassObjectName takes *provider GUID, *iid and *object. Asked for
	// IIDProvider, it gives the provider itself, with no class factory.
	GetClassObjectName = "DllGetClassObject"
	// CanUnloadNowName takes nothing, and returns S_OK or S_FALSE.
	CanUnloadNowName = "DllCanUnloadNow"
)

const (
	serviceFlags = windows.XP1_GUARANTEED_DELIVERY | windows.XP1_GUARANTEED_ORDER |
		windows.XP1_MESSAGE_ORIENTED | windows.XP1_CONNECT_DATA
	providerFlags = windows.PFL_HIDDEN | windows.PFL_NETWORKDIRECT_PROVIDER
	socketType    = -1 // no call of socket matches it
	baseProtocol  = 1  // the chain length of an entry that is not layered on another
)

// CatalogueEntries returns the entries, for IPv4 and IPv6, that make a DLL
// known to Winsock as an ND2 provider.
func CatalogueEntries(provider GUID, name string) []windows.WSAProtocolInfo {
	ipv4 := windows.WSAProtocolInfo{
		ServiceFlags1: serviceFlags,
		ProviderFlags: providerFlags,
		ProviderId:    windows.GUID(provider),
		ProtocolChain: windows.WSAProtocolChain{ChainLen: baseProtocol},
		Version:       nd.Version2,
		AddressFamily: familyIPv4,
		MaxSockAddr:   sockaddrIPv4Size,
		MinSockAddr:   sockaddrIPv4Size,
		SocketType:    socketType,
	}
	copy(ipv4.ProtocolName[:windows.WSAPROTOCOL_LEN], windows.StringToUTF16(name))
	ipv6 := ipv4
	ipv6.AddressFamily, ipv6.MaxSockAddr, ipv6.MinSockAddr = familyIPv6, MaxSockaddrSize, MaxSockaddrSize
	return []windows.WSAProtocolInfo{ipv4, ipv6}
}

// IsProvider reports whether an entry of the catalogue is that of an ND2
// provider. Such entries are hidden: only WSCEnumProtocols lists them.
func IsProvider(entry *windows.WSAProtocolInfo) bool {
	return entry.ServiceFlags1&serviceFlags == serviceFlags &&
		entry.ProviderFlags&providerFlags == providerFlags &&
		entry.Version == nd.Version2 &&
		(entry.AddressFamily == familyIPv4 || entry.AddressFamily == familyIPv6) &&
		entry.SocketType == socketType &&
		entry.Protocol == 0 && entry.ProtocolMaxOffset == 0
}
