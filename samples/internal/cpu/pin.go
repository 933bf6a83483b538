package cpu

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/samples/internal/cli"
)

// maxProcessors is how many Linux's cpu_set_t holds.
const maxProcessors = 1024

// A Set holds numbers of processors, in ascending order.
type Set []int

// Parse sets s to a list such as "2", "4-7" or "0,2", as taskset takes them.
func (s *Set) Parse(list string) error {
	var set Set
	for entry := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(entry), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || last < first || last >= maxProcessors {
			return errors.New("want numbers of processors from 0 to 1023, such as 2, 4-7 or 0,2")
		}
		for n := first; n <= last; n++ {
			set = append(set, n)
		}
	}
	slices.Sort(set)
	*s = slices.Compact(set)
	return nil
}

func (s Set) String() string {
	var words []string
	for _, n := range s {
		words = append(words, strconv.Itoa(n))
	}
	return strings.Join(words, ",")
}

// Pin keeps every thread of this process on the set's processors. An empty set changes nothing.
func (s Set) Pin() error {
	if len(s) == 0 {
		return nil
	}
	if err := s.pin(); errors.Is(err, errors.ErrUnsupported) {
		return cli.Errorf(nd.NotSupported, "%s cannot pin a process; leave out --cpu", runtime.GOOS)
	} else if err != nil {
		return cli.Errorf(nd.InvalidParameter, "cannot pin this process to CPU %v: %v; it may use %d processors, which are numbered from 0", s, err, runtime.NumCPU())
	}
	runtime.SetDefaultGOMAXPROCS() // which now counts only those processors
	return nil
}
