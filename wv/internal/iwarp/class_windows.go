package iwarp

import "errors"

// setTrafficClass fails, because Windows would take the socket option and ignore it.
func setTrafficClass(uintptr, bool, int) error {
	return errors.New("on Windows only a QoS policy sets it, as from New-NetQosPolicy")
}
