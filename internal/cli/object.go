package cli

import (
	"fmt"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/rally/rally/internal/base/jsonnum"
)

// parseObject reads a flag that holds a JSON object.
func parseObject(flag, text string) (*structpb.Struct, error) {
	object := new(structpb.Struct)
	if err := object.UnmarshalJSON([]byte(text)); err != nil {
		return nil, fmt.Errorf(`%s must be a JSON object, such as '{"rounds": 3}': %w`, flag, err)
	}
	return object, jsonnum.Check(flag, []byte(text))
}
