package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

var (
	// Documents turn a flag's hyphens into dashes, and people paste them from there.
	flagPattern     = regexp.MustCompile(`(?s)^\s*[-–—−]+([^-=][^=]*)(=.*)?$`)
	attachedPattern = regexp.MustCompile(`^(-[a-zA-Z])(\d+)$`) // as in -n4
	separators      = strings.NewReplacer("-", "", "_", "")
)

func canonical(name string) string { return separators.Replace(fold(name)) }

// respell returns args with each flag as it is declared, and its value attached. It refuses
// an unknown flag, since pflag would read a misspelled -logfiel as -l with a value.
func (f *Flags) respell(args []string) (respelled []string, err error) {
	for len(args) > 0 {
		arg := attachedPattern.ReplaceAllString(args[0], "$1=$2")
		args = args[1:]
		match := flagPattern.FindStringSubmatch(arg)
		if match == nil {
			if fold(arg) != "" { // a script with Windows line ends leaves a lone "\r"
				respelled = append(respelled, arg)
			}
			continue
		}

		name, value, flag := trim(match[1]), match[2], f.byName[canonical(match[1])]
		if f.Inspect != nil {
			next := cmp.Or(strings.TrimPrefix(value, "="), cmp.Or(args...))
			if err := f.Inspect(name, trim(next), flag != nil); err != nil {
				return nil, err
			}
		}
		if flag == nil {
			return nil, fmt.Errorf("the flag %q is not defined", Dashed(name))
		}
		if takesValue := flag.NoOptDefVal == ""; takesValue && value == "" && len(args) > 0 {
			value, args = "="+args[0], args[1:]
		}
		for flag.Name == "size" && value != "" && len(args) > 0 && continuesSizes(value[1:], args[0]) {
			value, args = value+" "+args[0], args[1:]
		}
		respelled = append(respelled, "--"+flag.Name+value)
	}
	return respelled, nil
}
