package overlapped

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/netdirect-go/netdirect/nd"
)

// add starts a call on ov that waits in list.
func add(t testing.TB, list *List[int], ov *nd.Overlapped, tag int) {
	err := Start("Test", ov, func() error {
		list.Add("Test", ov, tag)
		return nil
	})
	if !errors.Is(err, nd.Pending) {
		t.Fatalf("call %d did not start: %v", tag, err)
	}
}

// The model is a slice of the pending calls' tags, oldest first.
func TestListFollowsItsModel(t *testing.T) {
	var (
		list  List[int]
		model []int
		calls [32]nd.Overlapped
	)
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 20000 {
		tag := random.IntN(len(calls))
		position := slices.Index(model, tag)
		switch choice := random.IntN(100); {
		case choice < 60 && position < 0:
			add(t, &list, &calls[tag], tag)
			model = append(model, tag)
		case choice < 85:
			got, listed := list.Withdraw(&calls[tag], ErrCanceled)
			if listed != (position >= 0) || listed && (got != tag || !errors.Is(calls[tag].Err(), nd.Canceled)) {
				t.Fatalf("step %d: Withdraw of %d from %v returned %d, %t, and the call %v", step, tag, model, got, listed, calls[tag].Err())
			}
			model = slices.DeleteFunc(model, func(other int) bool { return other == tag })
		case choice < 99:
			count := random.IntN(4)
			list.FinishOldest(count, nil)
			model = model[min(count, len(model)):]
		default:
			list.FinishAll(nil)
			model = nil
		}
		if list.Len() != len(model) || len(model) > 0 && list.Oldest() != model[0] {
			t.Fatalf("step %d: the list's length or oldest call differs from %v", step, model)
		}
		for tag := range calls {
			got, listed := list.Tag(&calls[tag])
			pending := errors.Is(calls[tag].Err(), nd.Pending)
			if want := slices.Contains(model, tag); listed != want || pending != want || listed && got != tag {
				t.Fatalf("step %d: call %d has tag %d, listed %t and pending %t, beside %v", step, tag, got, listed, pending, model)
			}
		}
	}
}

func TestListDoesNotAllocateOnceItHasGrown(t *testing.T) {
	for _, length := range []int{1, 1000} {
		var list List[int]
		calls := make([]nd.Overlapped, length)
		if allocations := testing.AllocsPerRun(50, func() { cycle(t, &list, calls) }); allocations != 0 {
			t.Errorf("%v allocations for %d calls", allocations, length)
		}
	}
}

// cycle adds all calls, and completes a third of them in each way.
func cycle(t testing.TB, list *List[int], calls []nd.Overlapped) {
	for i := range calls {
		add(t, list, &calls[i], i)
	}
	for i := len(calls) - 1; i > 0; i -= 3 {
		list.Withdraw(&calls[i], nil)
		list.FinishOldest(1, nil)
	}
	list.FinishAll(nil)
}

// atBothSizes reports the time of work for each of its calls, which should be
// about the same for 1,000 as for 10,000.
func atBothSizes(b *testing.B, work func(*testing.B, []nd.Overlapped)) {
	for _, length := range []int{1000, 10000} {
		b.Run(strconv.Itoa(length), func(b *testing.B) {
			calls := make([]nd.Overlapped, length)
			for b.Loop() {
				work(b, calls)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*length), "ns/call")
		})
	}
}

func BenchmarkList(b *testing.B) {
	var list List[int]
	atBothSizes(b, func(b *testing.B, calls []nd.Overlapped) { cycle(b, &list, calls) })
}
