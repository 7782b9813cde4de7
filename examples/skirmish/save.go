package skirmish

import (
	"encoding/binary"
	"fmt"
)

func (s *state) Save() ([]byte, error) {
	save, err := binary.Append(nil, binary.LittleEndian, &s.head)
	if err != nil {
		return nil, err
	}
	return binary.Append(save, binary.LittleEndian, s.units)
}

func (s *state) Load(save []byte, _ int) error {
	n, err := binary.Decode(save, binary.LittleEndian, &s.head)
	if err != nil {
		return err
	}
	units, size := save[n:], binary.Size(unit{})
	if len(units)%size != 0 {
		return fmt.Errorf("the save ends %d bytes into a unit", len(units)%size)
	}
	s.units = make([]unit, len(units)/size)
	_, err = binary.Decode(units, binary.LittleEndian, s.units)
	return err
}
