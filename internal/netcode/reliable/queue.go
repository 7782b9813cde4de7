package reliable

// keptSlots is the most that an empty queue holds on to, so that a burst costs no memory for good.
const keptSlots = 128

// queue is a ring that grows on demand, so that a quiet link holds a few slots and not a window's worth.
type queue[T any] struct {
	slots []T // its length is a power of two
	head  int
	len   int
}

func (q *queue[T]) at(i int) *T {
	return &q.slots[(q.head+i)&(len(q.slots)-1)]
}

// push returns the new last slot as it was left, so that a caller can reuse what it points to.
func (q *queue[T]) push() *T {
	if q.len == len(q.slots) {
		grown := make([]T, max(4, 2*q.len))
		for i := range q.len {
			grown[i] = *q.at(i)
		}
		q.slots, q.head = grown, 0
	}
	q.len++
	return q.at(q.len - 1)
}

func (q *queue[T]) pop() {
	q.head = (q.head + 1) & (len(q.slots) - 1)
	if q.len--; q.len == 0 && len(q.slots) > keptSlots {
		*q = queue[T]{}
	}
}
