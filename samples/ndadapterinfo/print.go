package main

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/tool"
)

func printSummary(r *tool.Run, a report) {
	title := a.Provider
	if a.Port != nil {
		title += fmt.Sprintf(" %s port %d", a.Device, a.Port.Number)
	} else if a.Device != "" {
		title += " " + a.Device
	}
	if a.Interface != "" {
		title += " on " + a.Interface
	}
	if a.Transport != nd.TransportNone && a.Transport != nd.TransportUnknown {
		title += fmt.Sprintf(" (%v)", a.Transport)
	}
	if !a.Usable {
		title += ": UNUSABLE"
	}
	r.Printf("%s\n", title)
	printUnlessEmpty(r, "  Addresses", joined(a.Addresses))
	printUnlessEmpty(r, "  PCIAddress", a.PCIAddress)
	if p := a.Port; p != nil {
		r.Printf("  Port: %v, %v, %g Gb/s (%v %v)", p.State, p.LinkLayer, p.Gbps(), p.Width, p.Speed)
		if p.MTU != 0 {
			r.Printf(", MTU %d", p.MTU)
		}
		r.Printf("\n")
	}
	printProblems(r, a.Problems)
	printUnlessEmpty(r, "  ! does not open", a.OpenError)
	r.Printf("\n")
}

func printProblems(r *tool.Run, problems []nd.Problem) {
	for _, problem := range problems {
		r.Printf("  ! %v: %s\n", problem.Kind, problem.Detail)
	}
}

// printDetails begins with the lines of Microsoft's sample.
func printDetails(r *tool.Run, a report) {
	printFields(r, "", *a.AdapterInfo)
	r.Printf("\nProvider: %s\nTransport: %v\n", a.Provider, a.Transport)
	printUnlessEmpty(r, "Interface", a.Interface)
	printUnlessEmpty(r, "Addresses", joined(a.Addresses))
	printUnlessEmpty(r, "PCIAddress", a.PCIAddress)
	printUnlessEmpty(r, "DeviceNodes", joined(a.DeviceNodes))
	printProblems(r, a.Problems)

	r.Printf("\nDevice\n")
	printFields(r, "  ", *a.DeviceInfo)
	if a.Port != nil {
		r.Printf("\nPort\n")
		printFields(r, "  ", *a.Port)
		r.Printf("  Rate: %g Gb/s\n  NeedsGRH: %v\n", a.Port.Gbps(), a.Port.NeedsGRH())
	}
	r.Printf("\nCounters\n")
	for _, name := range slices.Sorted(maps.Keys(a.Counters)) {
		r.Printf("  %s: %d\n", name, a.Counters[name])
	}
}

// printFields prints a struct in the order of its fields, so that none is forgotten.
func printFields(r *tool.Run, indent string, fields any) {
	value := reflect.ValueOf(fields)
	for i, field := range reflect.VisibleFields(value.Type()) {
		printUnlessEmpty(r, indent+field.Name, format(field.Name, value.Field(i).Interface()))
	}
}

func format(name string, value any) string {
	switch name {
	case "AdapterId":
		return fmt.Sprintf("0x%08x", value)
	case "NodeGUID", "HardwareVersion", "LID", "PKey":
		return fmt.Sprintf("%#x", value)
	}
	switch value := value.(type) {
	case nd.AdapterFlags:
		return flagLines(value)
	case nd.PortCapabilities:
		return fmt.Sprintf("0x%08x %v", uint32(value), value)
	case []nd.GID:
		var lines strings.Builder
		for _, gid := range value {
			lines.WriteString(strings.TrimSuffix(fmt.Sprintf("\n    %d: %v, %v, %s", gid.Index, gid.Value, gid.Type, gid.Interface), ", "))
		}
		return lines.String()
	}
	return fmt.Sprint(value)
}

// flagLines names ND2's flags as its header does, and ours as the SDK does.
func flagLines(flags nd.AdapterFlags) string {
	if flags == 0 {
		return "0"
	}
	names := map[nd.AdapterFlags]string{
		nd.AdapterInOrderDMA:            "ND_ADAPTER_FLAG_IN_ORDER_DMA_SUPPORTED",
		nd.AdapterCQInterruptModeration: "ND_ADAPTER_FLAG_CQ_INTERRUPT_MODERATION_SUPPORTED",
		nd.AdapterMultiEngine:           "ND_ADAPTER_FLAG_MULTI_ENGINE_SUPPORTED",
		nd.AdapterCQResize:              "ND_ADAPTER_FLAG_CQ_RESIZE_SUPPORTED",
		nd.AdapterLoopbackConnections:   "ND_ADAPTER_FLAG_LOOPBACK_CONNECTIONS_SUPPORTED",
	}
	var lines strings.Builder
	for flag := nd.AdapterFlags(1); flag != 0; flag <<= 1 {
		if flags&flag != 0 {
			lines.WriteString("\n\t\t" + cmp.Or(names[flag], flag.String()))
		}
	}
	return lines.String()
}

func printUnlessEmpty(r *tool.Run, name, value string) {
	if value != "" {
		r.Printf("%s: %s\n", name, value)
	}
}

func joined[T any](list []T) string { return strings.Trim(fmt.Sprint(list), "[]") }
