package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/docker/go-units"
)

// MaxSize is the largest size that a sample takes.
const MaxSize = 1 << 30

var (
	// These spellings are ones that package units lacks.
	sizeSpellings = strings.NewReplacer("_", "", "bytes", "b", "byte", "b", "ib", "b", "i", "b")

	// In "4,096" the comma parts thousands, and a list of 4 and 96 is not what was meant.
	thousandsPattern = regexp.MustCompile(`\d,0\d\d(\D|$)`)
)

// Sizes declares --size, whose value is for [ParseSizes].
func (f *Flags) Sizes(p *[]int, of string) {
	f.Func("--size N[,N...]", of+" sizes, such as 8,64K,1MiB, or a range that doubles, such as 4K..1M (1..4M)", func(list string) (err error) {
		*p, err = ParseSizes(list)
		return err
	})
}

// ParseSizes reads a list such as "8,64K,1MiB" or "4k, 1 MiB". Units are powers of 1024.
// An entry such as "4K..1M" stands for its first size and each double of that up to its last.
func ParseSizes(list string) (sizes []int, err error) {
	if thousandsPattern.MatchString(list) {
		return nil, errors.New("a comma separates two sizes, so write thousands without one, as in 4096")
	}
	for entry := range strings.SplitSeq(strings.ReplaceAll(list, ";", ","), ",") {
		first, last, err := parseRange(entry)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, Doubling(first, last)...)
	}
	return sizes, nil
}

// Doubling returns first and each of its doubles that does not exceed last.
func Doubling(first, last int) []int {
	sizes := []int{first}
	for size := first; size <= last/2; size *= 2 {
		sizes = append(sizes, 2*size)
	}
	return sizes
}

func parseRange(entry string) (first, last int, err error) {
	from, to, isRange := strings.Cut(entry, "..")
	if first, err = parseSize(from); err != nil || !isRange {
		return first, first, err
	}
	if last, err = parseSize(to); err == nil && last < first {
		err = fmt.Errorf("the range %q runs downwards; put the smaller size first, as in 4K..1M", entry)
	}
	return first, last, err
}

func parseSize(text string) (int, error) {
	size, err := units.RAMInBytes(sizeSpellings.Replace(fold(text)))
	switch {
	case fold(text) == "":
		return 0, errors.New("a size is missing; want a list such as 512,64K,1MiB")
	case err == nil && strings.Contains(text, "."):
		return 0, fmt.Errorf("%q is not a size, which has no fraction; use a smaller unit, as in 1536K for 1.5M", text)
	case err != nil || size < 1 || size > MaxSize:
		return 0, fmt.Errorf("%q is not a size from 1 to 1G; want one or several with commas between, such as 512,64K,1MiB", text)
	}
	return int(size), nil
}

// continuesSizes reports whether next is a part of the list that the shell has split off, as
// it does with 4k, 8k and with 1 MiB. A single letter is left to be a host's name.
func continuesSizes(list, next string) bool {
	_, err := ParseSizes(list + " " + strings.TrimSuffix(next, ","))
	return err == nil && (strings.HasSuffix(list, ",") || len(fold(next)) > 1)
}
