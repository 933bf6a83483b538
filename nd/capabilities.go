package nd

// PortCapabilities is the CapabilityMask of InfiniBand's PortInfo, bit for bit. Bit 0 is
// reserved. Bit 26 may differ from ibv_devinfo's, because libibverbs overwrites it with
// [PortInfo].IPBasedGIDs. In JSON the mask is a number.
type PortCapabilities uint32

// The capabilities of a port.
const (
	CapSM PortCapabilities = 2 << iota
	CapNotice
	CapTrap
	CapOptIPD
	CapAutoMigr
	CapSLMap
	CapMKeyNVRAM
	CapPKeyNVRAM
	CapLEDInfo
	CapSMDisabled
	CapSysImageGUID
	CapPKeySwExtPortTrap
	CapCableInfo
	CapExtendedSpeeds
	CapMask2
	CapCM
	CapSNMPTunnel
	CapReinit
	CapDeviceMgmt
	CapVendorClass
	CapDRNotice
	CapMaskNotice
	CapBootMgmt
	CapLinkLatency
	CapClientReg
	CapOtherLocalChanges // never what libibverbs puts in this bit, which is PortInfo.IPBasedGIDs
	CapLinkSpeedWidth
	CapVendorSpecificMADs
	CapMultPKeyTrap
	CapMultFDB
	CapHierarchyInfo
)

// String lists the capabilities by name, as in "SM|CM".
func (c PortCapabilities) String() string {
	return flagString(c, []flagName[PortCapabilities]{
		{CapSM, "SM"},
		{CapNotice, "NOTICE"},
		{CapTrap, "TRAP"},
		{CapOptIPD, "OPT_IPD"},
		{CapAutoMigr, "AUTO_MIGR"},
		{CapSLMap, "SL_MAP"},
		{CapMKeyNVRAM, "MKEY_NVRAM"},
		{CapPKeyNVRAM, "PKEY_NVRAM"},
		{CapLEDInfo, "LED_INFO"},
		{CapSMDisabled, "SM_DISABLED"},
		{CapSysImageGUID, "SYS_IMAGE_GUID"},
		{CapPKeySwExtPortTrap, "PKEY_SW_EXT_PORT_TRAP"},
		{CapCableInfo, "CABLE_INFO"},
		{CapExtendedSpeeds, "EXTENDED_SPEEDS"},
		{CapMask2, "CAP_MASK2"},
		{CapCM, "CM"},
		{CapSNMPTunnel, "SNMP_TUNNEL"},
		{CapReinit, "REINIT"},
		{CapDeviceMgmt, "DEVICE_MGMT"},
		{CapVendorClass, "VENDOR_CLASS"},
		{CapDRNotice, "DR_NOTICE"},
		{CapMaskNotice, "CAP_MASK_NOTICE"},
		{CapBootMgmt, "BOOT_MGMT"},
		{CapLinkLatency, "LINK_LATENCY"},
		{CapClientReg, "CLIENT_REG"},
		{CapOtherLocalChanges, "OTHER_LOCAL_CHANGES"},
		{CapLinkSpeedWidth, "LINK_SPEED_WIDTH"},
		{CapVendorSpecificMADs, "VENDOR_SPECIFIC_MADS"},
		{CapMultPKeyTrap, "MULT_PKEY_TRAP"},
		{CapMultFDB, "MULT_FDB"},
		{CapHierarchyInfo, "HIERARCHY_INFO"},
	})
}
