package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Flags parses a command line whose flags may come before or after its address.
//
// A flag is declared as the help shows it, such as "-l, --logFile FILE". Each
// name works with one dash or two, and a single letter also as a capital.
type Flags struct {
	set       *flag.FlagSet
	head      string
	help      []string
	exclusive [][2]string
}

// NewFlags returns a set without flags, whose help begins with head.
func NewFlags(head string) *Flags {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return &Flags{set: set, head: head}
}

// Bool declares a flag without a value.
func (f *Flags) Bool(p *bool, spelling, help string) {
	for _, name := range f.declare(spelling, help) {
		f.set.BoolVar(p, name, *p, help)
	}
}

// String declares a flag that takes any text.
func (f *Flags) String(p *string, spelling, help string) {
	f.Func(spelling, help, func(value string) error {
		*p = value
		return nil
	})
}

// Int declares a flag that takes a whole number, least or more.
func (f *Flags) Int(p *int, least int, spelling, help string) {
	f.Func(spelling, help, func(value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < least {
			return fmt.Errorf("want a whole number, %d or more", least)
		}
		*p = n
		return nil
	})
}

// Func declares a flag whose value goes to parse.
func (f *Flags) Func(spelling, help string, parse func(value string) error) {
	for _, name := range f.declare(spelling, help) {
		f.set.Func(name, help, parse)
	}
}

// Exclusive makes it a mistake to set both of two flags that Bool declared.
func (f *Flags) Exclusive(a, b string) { f.exclusive = append(f.exclusive, [2]string{a, b}) }

func (f *Flags) isSet(name string) bool { return f.set.Lookup(name).Value.String() == "true" }

func (f *Flags) declare(spelling, help string) (names []string) {
	f.help = append(f.help, "  "+spelling+"\t"+help)
	for word := range strings.FieldsSeq(spelling) {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name := strings.Trim(word, "-,")
		names = append(names, name)
		if len(name) == 1 {
			names = append(names, strings.ToUpper(name))
		}
	}
	return names
}

// Parse sets the flags and returns the address, or "" if there is none. If
// args ask for help, it writes that to w and returns [flag.ErrHelp].
// Call it once.
func (f *Flags) Parse(args []string, w io.Writer) (address string, err error) {
	var help bool
	f.Bool(&help, "-h, --help", "show this text")
	var addresses []string
	for {
		if err := f.set.Parse(args); err != nil {
			return "", UsageError(err.Error())
		}
		if f.set.NArg() == 0 {
			break
		}
		addresses, args = append(addresses, f.set.Arg(0)), f.set.Args()[1:]
	}
	switch {
	case help:
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintf(table, "%s\n\n%s\n", f.head, strings.Join(f.help, "\n"))
		return "", errors.Join(flag.ErrHelp, table.Flush())
	case len(addresses) > 1:
		return "", UsageError(fmt.Sprintf("want one address, not %q", addresses))
	}
	for _, pair := range f.exclusive {
		if f.isSet(pair[0]) && f.isSet(pair[1]) {
			return "", UsageError(fmt.Sprintf("-%s and -%s exclude each other", pair[0], pair[1]))
		}
	}
	return strings.Join(addresses, ""), nil
}
