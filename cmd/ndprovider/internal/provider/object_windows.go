package provider

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/netdirect-go/netdirect/internal/ndabi"
	"github.com/netdirect-go/netdirect/nd"
)

// COM's statuses.
const (
	errNoInterface nd.Status = 0x80004002
	errNullPointer nd.Status = 0x80004003
)

// A class is what the objects of one interface share.
type class struct {
	iid        ndabi.GUID
	overlapped bool // the interface extends IND2Overlapped
	table      []uintptr
}

func (c *class) implements(iid *ndabi.GUID) bool {
	return *iid == c.iid || *iid == ndabi.IIDUnknown || c.overlapped && *iid == ndabi.IIDOverlapped
}

// An object is something that the program holds by an interface pointer. Its
// Close runs once, at the last Release.
type object interface {
	io.Closer
	base() *unknown
}

// An unknown is the IUnknown part of an object. The interface pointer is its address.
type unknown struct {
	table      *uintptr // first, where the program looks for it
	class      *class
	references atomic.Int32
	uses       []object // each has a reference from this object, and so outlives it
	pinner     runtime.Pinner
}

func (u *unknown) base() *unknown { return u }

func (u *unknown) pointer() uintptr { return uintptr(unsafe.Pointer(u)) }

// live holds the objects that have references, by their interface pointers.
var live = struct {
	sync.RWMutex
	objects map[uintptr]object
}{objects: map[uintptr]object{}}

// lookup returns the object behind an interface pointer, if it is live and a T.
func lookup[T any](pointer uintptr) (found T, ok bool) {
	live.RLock()
	defer live.RUnlock()
	found, ok = live.objects[pointer].(T)
	return found, ok
}

// create makes an object with build, and gives the program the first reference to
// it in out. The object keeps alive those that it uses.
func create(c *class, iid *ndabi.GUID, out *uintptr, build func() (object, error), uses ...object) error {
	if err := c.admit(iid, out); err != nil {
		return err
	}
	created, err := build()
	if err != nil {
		return err
	}
	u := created.base()
	u.table, u.class, u.uses = &c.table[0], c, uses
	u.references.Store(1)
	u.pinner.Pin(u)
	u.pinner.Pin(u.table)
	for _, used := range uses {
		addRef(used)
	}
	live.Lock()
	live.objects[u.pointer()] = created
	live.Unlock()
	*out = u.pointer()
	return nil
}

// admit sets *out to null, and checks that the class implements the interface iid.
func (c *class) admit(iid *ndabi.GUID, out *uintptr) error {
	if out == nil {
		return errNullPointer
	}
	*out = 0
	if !c.implements(iid) {
		return errNoInterface
	}
	return nil
}

func queryInterface(o object, iid *ndabi.GUID, out *uintptr) error {
	if err := o.base().class.admit(iid, out); err != nil {
		return err
	}
	addRef(o)
	*out = o.base().pointer()
	return nil
}

func addRef(o object) uint32 { return uint32(o.base().references.Add(1)) }

// release closes o with its last reference. Calls that are still running on other
// threads then fail or are canceled, as the SDK's Close promises.
func release(o object) uint32 {
	u := o.base()
	if left := u.references.Add(-1); left != 0 {
		return uint32(max(left, 0))
	}
	logFailure(o.Close())
	live.Lock()
	delete(live.objects, u.pointer())
	live.Unlock()
	u.pinner.Unpin()
	for _, used := range u.uses {
		release(used)
	}
	return 0
}
