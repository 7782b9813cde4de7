package game

// View collects the entities of one snapshot. Only Rally implements it, and it may gain methods.
type View interface {
	// Add copies an entity into the view. Each ID may be added once.
	Add(Entity)
}

// Entity is one thing that clients see. It is sent again only when its Data changes.
type Entity struct {
	ID   uint32
	Data []byte
	// VisibleTo limits who is sent the entity. The zero value is everyone.
	VisibleTo Audience
	Priority  Priority
}

// Priority decides which changes wait when a snapshot does not fit a client's link.
// None waits for ever.
type Priority int8

// The priorities of an entity. Normal is the zero value.
const (
	Low Priority = iota - 1
	Normal
	High
)
