package dial

import (
	"context"

	"github.com/rally/rally/internal/token"
)

// WebSocket opens a link. Once it has returned, ctx has no effect on the link.
func WebSocket(ctx context.Context, url string, seat token.Token, options Options) (Conn, error) {
	return nil, ErrUnavailable
}
