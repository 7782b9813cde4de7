package game

// View collects the entities of one snapshot. Only Rally implements it, and it may gain methods.
type View interface {
	// Add copies an entity into the view. Each ID may be added once.
	Add(Entity)
	// Eye says where a player, or with Spectator every spectator, looks from. Of the entities that have
	// a Position, that viewer is sent those within the radius, and keeps each until it is a tenth
	// further away. Near ones are sent first. A viewer with no eye is sent them all.
	Eye(seat Seat, at Position, radius float64)
	// Scenery adds the entities that seldom change, which then cost nothing while they do not. Rally
	// keeps what show adds, and may skip it for as long as each view gives the same version. So change
	// the version, as part of the state, whenever show would add something else. Call it at most once
	// in a view, and only Add within show.
	Scenery(version uint64, show func(View))
}

// Entity is one thing that clients see. Only the bytes of its Data that change are sent again.
type Entity struct {
	ID   uint32
	Data []byte
	// VisibleTo limits who is sent the entity. The zero value is everyone.
	VisibleTo Audience
	Priority  Priority
	// Position lets a player who has an Eye be sent the entity only while it is near. The zero value
	// is nowhere, and near to all.
	Position Position
}

// Position is a place on a plane, in the game's own units.
type Position struct {
	x, y   float32
	placed bool
}

// At is a position.
func At(x, y float64) Position { return Position{float32(x), float32(y), true} }

// XY gives the coordinates, and false for the zero value.
func (p Position) XY() (x, y float32, placed bool) { return p.x, p.y, p.placed }

// Priority decides which changes wait when a snapshot does not fit a client's link.
// None waits for ever.
type Priority int8

// The priorities of an entity. Normal is the zero value.
const (
	Low Priority = iota - 1
	Normal
	High
)
