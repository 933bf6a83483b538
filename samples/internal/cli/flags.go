package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
)

// Flags parses a command line whose flags may come before or after its address.
//
// A flag is declared as the help shows it, such as "-l, --logFile FILE". Each
// name works with one dash or two and in any case, and dashes within it do not count.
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
		n, err := parseInt(value)
		if err != nil || n < least {
			return fmt.Errorf("want a whole number, %d or more, in plain digits", least)
		}
		*p = n
		return nil
	})
}

// Sizes declares --size, whose value is for [ParseSizes].
func (f *Flags) Sizes(p *[]int, of string) {
	f.Func("--size N[,N...]", of+" sizes, such as 8,64K,1MiB (1 to 4M, doubling)", func(list string) (err error) {
		*p, err = ParseSizes(list)
		return err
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
		names = append(names, canonical(strings.TrimSuffix(word, ",")))
	}
	return names
}

var (
	// Documents turn a flag's hyphens into dashes, and people paste them from there.
	flagPattern     = regexp.MustCompile(`(?s)^\s*[-–—−]+([^=]+)(=.*)?$`)
	attachedPattern = regexp.MustCompile(`^(-[a-zA-Z])(\d+)$`) // as in -n4
	separators      = strings.NewReplacer("-", "", "_", "")
)

func canonical(name string) string { return separators.Replace(fold(name)) }

// respell returns args with each known flag as it is declared, and its value attached.
func (f *Flags) respell(args []string) (respelled []string) {
	for len(args) > 0 {
		arg := attachedPattern.ReplaceAllString(args[0], "$1=$2")
		args = args[1:]
		if match := flagPattern.FindStringSubmatch(arg); match != nil && f.set.Lookup(canonical(match[1])) != nil {
			name, value := canonical(match[1]), match[2]
			if value == "" && f.takesValue(name) && len(args) > 0 {
				value, args = "="+args[0], args[1:]
			}
			for name == "size" && value != "" && len(args) > 0 && continuesSizes(value[1:], args[0]) {
				value, args = value+" "+args[0], args[1:]
			}
			arg = "-" + name + value
		}
		if fold(arg) != "" { // a script with Windows line ends leaves a lone "\r"
			respelled = append(respelled, arg)
		}
	}
	return respelled
}

func (f *Flags) takesValue(name string) bool {
	_, isBool := f.set.Lookup(name).Value.(interface{ IsBoolFlag() bool })
	return !isBool
}

// Parse sets the flags and returns the address, or "" if there is none. If
// args ask for help, it writes that to w and returns [flag.ErrHelp].
// Call it once.
func (f *Flags) Parse(args []string, w io.Writer) (address string, err error) {
	var help bool
	f.Bool(&help, "-h, --help", "show this text")
	var addresses []string
	for args = f.respell(args); ; {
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
