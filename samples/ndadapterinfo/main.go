// Ndadapterinfo tells which adapters a host has, what each can do, and why one
// does not open.
//
// With --json it prints one object for each adapter, with the fields of nd.AdapterEntry and
// Usable. If the adapter opened, the object also has the fields of nd.AdapterInfo, DeviceInfo
// and Counters. If opening failed, it has OpenError. A device's AdapterId and NodeGUID need a
// JSON reader that keeps all 64 bits.
package main

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/netdirect-go/netdirect/adapter"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/tool"
)

func main() {
	tool.Main(tool.Program{
		Name: "ndadapterinfo",
		Summary: "Prints the limits, attributes and counters of the adapter of ADDRESS.\n" +
			"With no address it lists all adapters, and flags what will go wrong with each.",
		Run: run,
	})
}

// A report is all that is known of an adapter. The pointers are nil unless it opened.
type report struct {
	nd.AdapterEntry
	Usable    bool
	OpenError string `json:",omitempty"`

	*nd.AdapterInfo
	DeviceInfo *nd.DeviceInfo `json:",omitempty"`
	Counters   nd.Counters    `json:",omitempty"`
}

// withLists has empty lists appear in JSON as [], not as null.
func (r report) withLists() report {
	r.Addresses, r.Problems, r.DeviceNodes = list(r.Addresses), list(r.Problems), list(r.DeviceNodes)
	if r.Port != nil {
		port := *r.Port
		port.GIDs, r.Port = list(port.GIDs), &port
	}
	return r
}

func list[E any](items []E) []E { return append([]E{}, items...) }

func run(_ context.Context, r *tool.Run) error {
	entries, err := adapter.List()
	if err != nil {
		return err
	}
	if r.Address.IsValid() {
		return showOne(r, entries)
	}
	if _, err := adapter.QueryAddressList(0); err != nil { // which checks the variables
		return err
	}
	for _, entry := range entries {
		if r.Provider == "" || r.Provider == entry.Provider {
			found := try(entry)
			printSummary(r, found)
			r.Emit(found.withLists())
		}
	}
	return nil
}

func showOne(r *tool.Run, entries []nd.AdapterEntry) error {
	a, err := r.Open()
	if err != nil {
		return err
	}
	defer a.Close()
	found := report{AdapterEntry: nd.AdapterEntry{Provider: a.Provider(), Addresses: []netip.Addr{r.Address}}}
	for _, entry := range entries {
		// All of 127.0.0.0/8 is served, but only one address of it is listed.
		isIt := func(listed netip.Addr) bool {
			return listed == r.Address || listed.IsLoopback() && r.Address.IsLoopback()
		}
		if entry.Provider == a.Provider() && slices.ContainsFunc(entry.Addresses, isIt) {
			found.AdapterEntry = entry
		}
	}
	if err := found.fill(a); err != nil {
		return err
	}
	printDetails(r, found)
	r.Emit(found.withLists())
	return nil
}

// try opens an adapter that looks usable, since only that is proof.
func try(entry nd.AdapterEntry) report {
	found := report{AdapterEntry: entry}
	if !entry.Usable() {
		return found
	}
	a, err := adapter.Open(entry.Addresses[0], adapter.WithProvider(entry.Provider))
	if err == nil {
		defer a.Close()
		err = found.fill(a)
	}
	if err != nil {
		found.OpenError = err.Error()
	}
	return found
}

func (r *report) fill(a *adapter.Adapter) error {
	info, err := a.Query()
	if err != nil {
		return err
	}
	device, err := a.QueryDevice()
	if err != nil {
		return err
	}
	if port, err := a.QueryPort(); err == nil {
		r.Port = &port
	} else if !errors.Is(err, nd.NotSupported) {
		return err
	}
	if r.Counters, err = a.QueryCounters(); err != nil {
		return err
	}
	r.Usable, r.AdapterInfo, r.DeviceInfo = true, &info, &device
	return nil
}
