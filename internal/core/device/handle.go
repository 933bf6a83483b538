package device

// A Handle gives the SDK's other packages the inside of a public adapter. Embedding it exports nothing.
type Handle struct{ adapter *Adapter }

func (h *Handle) inside() *Adapter { return h.adapter }

// Handle returns what the public adapter embeds.
func (a *Adapter) Handle() Handle { return Handle{a} }

// Of returns the inside of a public adapter.
func Of(public interface{ inside() *Adapter }) *Adapter { return public.inside() }
