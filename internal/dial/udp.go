package dial

import (
	"context"

	"github.com/rally/rally/internal/token"
)

// UDP opens a link from a fresh socket, repeating its handshake until ctx ends.
func UDP(ctx context.Context, address string, seat token.Token, options Options) (Conn, error) {
	return nil, ErrUnavailable
}
