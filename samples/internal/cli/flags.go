package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/spf13/pflag"
)

// Flags parses a command line whose flags may come before or after its address.
//
// A flag is declared as the help shows it, such as "-l, --logFile FILE". Each
// name works with one dash or two and in any case, and dashes within it do not count.
type Flags struct {
	// Inspect, if not nil, sees each flag's name as it was typed, without its dashes, and the
	// value or word after it. Its error ends the parsing.
	Inspect func(name, next string, declared bool) error

	set       *pflag.FlagSet
	head      string
	byName    map[string]*pflag.Flag // by canonical name, short or long
	exclusive [][2]string
}

// NewFlags returns a set without flags, whose help begins with head.
func NewFlags(head string) *Flags {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.SortFlags = false
	return &Flags{set: set, head: head, byName: map[string]*pflag.Flag{}}
}

// Bool declares a flag without a value.
func (f *Flags) Bool(p *bool, spelling, help string) {
	long, short, _ := splitSpelling(spelling)
	f.set.BoolVarP(p, long, short, *p, help)
	f.index(long, short)
}

// String declares a flag that takes any text.
func (f *Flags) String(p *string, spelling, help string) {
	f.Func(spelling, help, func(value string) error {
		*p = value
		return nil
	})
}

// Func declares a flag whose value goes to parse.
func (f *Flags) Func(spelling, help string, parse func(value string) error) {
	long, short, placeholder := splitSpelling(spelling)
	f.set.VarP(funcValue{placeholder, parse}, long, short, help)
	f.index(long, short)
}

// A funcValue is a [pflag.Value] that the help shows as its placeholder.
type funcValue struct {
	placeholder string
	parse       func(string) error
}

func (v funcValue) Set(text string) error { return v.parse(text) }
func (v funcValue) Type() string          { return v.placeholder }
func (v funcValue) String() string        { return "" }

// Exclusive makes it a mistake to give more than one of some flags.
func (f *Flags) Exclusive(names ...string) {
	for i, a := range names {
		for _, b := range names[i+1:] {
			f.exclusive = append(f.exclusive, [2]string{a, b})
		}
	}
}

var spellingPattern = regexp.MustCompile(`^(?:-(\w)\b,? ?)?(?:--(\S+) ?)?(.*)$`)

func splitSpelling(spelling string) (long, short, placeholder string) {
	match := spellingPattern.FindStringSubmatch(spelling)
	return cmp.Or(match[2], match[1]), match[1], match[3]
}

func (f *Flags) index(long, short string) {
	f.byName[canonical(long)] = f.set.Lookup(long)
	f.byName[canonical(cmp.Or(short, long))] = f.set.Lookup(long)
}

// Parse sets the flags and returns the address, or "" if there is none. If
// args ask for help, it writes that to w and returns [pflag.ErrHelp].
// Call it once.
func (f *Flags) Parse(args []string, w io.Writer) (address string, err error) {
	var help bool
	f.Bool(&help, "-h, --help", "show this text")
	if args, err = f.respell(args); err == nil {
		err = f.set.Parse(args)
	}
	switch {
	case err != nil:
		return "", UsageError(err.Error())
	case help:
		_, err := fmt.Fprintf(w, "%s\n\n%s", f.head, f.set.FlagUsages())
		return "", errors.Join(pflag.ErrHelp, err)
	case f.set.NArg() > 1:
		return "", UsageError(fmt.Sprintf("want one address, not %q", f.set.Args()))
	}
	for _, pair := range f.exclusive {
		if f.isGiven(pair[0]) && f.isGiven(pair[1]) {
			return "", UsageError(fmt.Sprintf("%s and %s exclude each other", Dashed(pair[0]), Dashed(pair[1])))
		}
	}
	return f.set.Arg(0), nil
}

func (f *Flags) isGiven(name string) bool {
	flag := f.byName[canonical(name)]
	return flag.Changed && flag.Value.String() != "false"
}

// Dashed returns a flag's name with the dashes that it usually has.
func Dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
