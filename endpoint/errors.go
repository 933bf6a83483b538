package endpoint

import "fmt"

// A RefusedError is the failure of a Dial that the server has rejected with private
// data. Its status is [nd.ConnectionRefused].
type RefusedError struct {
	PrivateData []byte // InfiniBand and RoCE pad it with zeros
	Err         error
}

// Error returns the text of Err, and so leaves out the peer's data.
func (e *RefusedError) Error() string { return fmt.Sprint(e.Unwrap()) }

// Unwrap returns Err.
func (e *RefusedError) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}
