package ndspi

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/internal/testenv"
	"github.com/netdirect-go/netdirect/nd"
	"github.com/netdirect-go/netdirect/test/internal/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

var (
	must = fixture.Must
	want = fixture.Want
)

// A class is one of the DLL's method tables, whose entries are replaced for good
// when its first object is made.
type class struct {
	name    string
	methods ndabi.Method
	patched sync.Once
}

var (
	providers  = &class{name: "provider", methods: ndabi.ProviderMethods}
	adapters   = &class{name: "adapter", methods: ndabi.AdapterMethods}
	cqs        = &class{name: "completion queue", methods: ndabi.CQMethods}
	srqs       = &class{name: "shared receive queue", methods: ndabi.SRQMethods}
	regions    = &class{name: "region", methods: ndabi.RegionMethods}
	memWindows = &class{name: "window", methods: ndabi.WindowMethods}
	pairs      = &class{name: "queue pair", methods: ndabi.QPMethods}
	connectors = &class{name: "connector", methods: ndabi.ConnectorMethods}
	listeners  = &class{name: "listener", methods: ndabi.ListenerMethods}
)

type method struct {
	class *class
	index ndabi.Method
}

// creators says what each method makes, and in which argument it returns that.
var creators = map[method]struct {
	class    *class
	argument int
}{
	{providers, ndabi.ProviderOpenAdapter}:            {adapters, 3},
	{adapters, ndabi.AdapterCreateCompletionQueue}:    {cqs, 6},
	{adapters, ndabi.AdapterCreateMemoryRegion}:       {regions, 3},
	{adapters, ndabi.AdapterCreateMemoryWindow}:       {memWindows, 2},
	{adapters, ndabi.AdapterCreateSharedReceiveQueue}: {srqs, 8},
	{adapters, ndabi.AdapterCreateQueuePair}:          {pairs, 10},
	{adapters, ndabi.AdapterCreateQueuePairWithSrq}:   {pairs, 9},
	{adapters, ndabi.AdapterCreateConnector}:          {connectors, 3},
	{adapters, ndabi.AdapterCreateListener}:           {listeners, 3},
}

// arguments begin with the object. Those beyond a method's last hold any bits.
type arguments [11]uintptr

// A handler serves a call. What GetResults counts passes as a status too.
type handler func(arguments) nd.Status

// A hook serves a call in place of next.
type hook func(a arguments, next handler) nd.Status

// A vendor is the DLL with one test's hooks. It fails the test for a call on a
// released object, and for an object that is never released.
type vendor struct {
	t      *testing.T
	target fixture.Target

	mu         sync.Mutex // guards the rest
	hooks      map[method][]hook
	references map[uintptr]int
}

var current atomic.Pointer[vendor]

// newVendor must come before the test opens anything. No other test may run meanwhile.
func newVendor(t *testing.T) *vendor {
	t.Helper()
	v := &vendor{t: t, target: dllTarget(t), hooks: map[method][]hook{}, references: map[uintptr]int{}}
	must(t, patchProvider())
	fixture.CheckLeaks(t)
	current.Store(v)
	t.Cleanup(func() {
		defer current.Store(nil)
		fixture.Eventually(t, func() error {
			v.mu.Lock()
			defer v.mu.Unlock()
			if len(v.references) > 0 {
				return fmt.Errorf("%d of the vendor's objects are not released", len(v.references))
			}
			return nil
		})
	})
	return v
}

func dllTarget(t *testing.T) fixture.Target {
	t.Helper()
	for _, target := range fixture.Targets() {
		if target.Transport == fixture.ProviderDLL {
			return target
		}
	}
	testenv.Skip(t, "ndprovider")
	return fixture.Target{}
}

var patchProvider = sync.OnceValue(func() error {
	getClassObject := windows.NewLazyDLL(os.Getenv("ND_PROVIDER_DLL")).NewProc(ndabi.GetClassObjectName)
	if err := getClassObject.Find(); err != nil {
		return err
	}
	var id ndabi.GUID
	var provider uintptr
	status, _, _ := getClassObject.Call(uintptr(unsafe.Pointer(&id)), uintptr(unsafe.Pointer(&ndabi.IIDProvider)), uintptr(unsafe.Pointer(&provider)))
	if nd.Status(status).Failed() {
		return nd.Status(status)
	}
	providers.patch(provider)
	return nil
})

func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

func tableOf(object uintptr, length ndabi.Method) []uintptr {
	return unsafe.Slice(*at[*uintptr](object), length)
}

// invoke calls a method, through its hooks.
func invoke(index ndabi.Method, a arguments) nd.Status {
	return callAt(tableOf(a[0], index+1)[index], a)
}

func callAt(function uintptr, a arguments) nd.Status {
	result, _, _ := syscall.SyscallN(function, a[:]...)
	return nd.Status(result)
}

func (c *class) patch(object uintptr) {
	c.patched.Do(func() {
		table := tableOf(object, c.methods)
		for i, original := range table {
			table[i] = windows.NewCallback(func(a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10 uintptr) uintptr {
				a := arguments{a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10}
				dll := func(a arguments) nd.Status { return callAt(original, a) }
				if v := current.Load(); v != nil {
					return uintptr(v.serve(method{c, ndabi.Method(i)}, a, dll))
				}
				return uintptr(dll(a))
			})
		}
	})
}

// hook adds h to methods of a class, in front of their earlier hooks.
func (v *vendor) hook(c *class, h hook, indexes ...ndabi.Method) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, index := range indexes {
		v.hooks[method{c, index}] = append(v.hooks[method{c, index}], h)
	}
}

// fail has methods return status, and do nothing.
func (v *vendor) fail(c *class, status nd.Status, indexes ...ndabi.Method) {
	v.hook(c, func(arguments, handler) nd.Status { return status }, indexes...)
}

func (v *vendor) serve(m method, a arguments, serve handler) nd.Status {
	v.mu.Lock()
	hooks := v.hooks[m]
	if m.class != providers { // which no method makes
		v.count(m, a[0])
	}
	v.mu.Unlock()
	for _, h := range hooks {
		next := serve
		serve = func(a arguments) nd.Status { return h(a, next) }
	}
	status := serve(a)
	if made, isCreator := creators[m]; isCreator && status == nd.Success {
		object := *at[uintptr](a[made.argument])
		made.class.patch(object)
		v.mu.Lock()
		defer v.mu.Unlock()
		v.references[object] = 1
	}
	return status
}

func (v *vendor) count(m method, object uintptr) {
	switch {
	case v.references[object] == 0:
		v.t.Errorf("method %d of a %s was called after its last Release", m.index, m.class.name)
	case m.index == ndabi.AddRef:
		v.references[object]++
	case m.index == ndabi.Release && v.references[object] == 1:
		delete(v.references, object)
	case m.index == ndabi.Release:
		v.references[object]--
	}
}
