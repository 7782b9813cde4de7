package replica

import "slices"

// table is a map whose order of iteration depends only on what was done to it, so that a
// simulation repeats from its seed.
type table[K comparable, V any] struct {
	index map[K]int
	keys  []K
	items []V
}

// get returns the zero value for an absent key.
func (t *table[K, V]) get(key K) (value V) {
	if i, ok := t.index[key]; ok {
		value = t.items[i]
	}
	return value
}

// add takes a key that is absent.
func (t *table[K, V]) add(key K, value V) {
	if t.index == nil {
		t.index = map[K]int{}
	}
	t.index[key] = len(t.items)
	t.keys, t.items = append(t.keys, key), append(t.items, value)
}

func (t *table[K, V]) remove(key K) {
	i, ok := t.index[key]
	if !ok {
		return
	}
	last := len(t.items) - 1
	t.keys[i], t.items[i] = t.keys[last], t.items[last]
	t.index[t.keys[i]] = i
	delete(t.index, key)
	t.keys, t.items = t.keys[:last], slices.Delete(t.items, last, last+1)
}

// values returns a copy, so the table may change while the caller goes through it.
func (t *table[K, V]) values() []V { return slices.Clone(t.items) }
