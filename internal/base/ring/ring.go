// Package ring is a first-in, first-out queue that does not allocate in the steady state.
package ring

// keptSlots is the most that an empty queue holds on to, so that a burst costs no memory for good.
const keptSlots = 128

// Queue grows on demand. Its zero value is empty.
type Queue[T any] struct {
	// The length of slots is a power of two.
	slots       []T
	head, count int
	retained    int
}

// Retain lets the queue hold on to this many slots when it is empty, if that is more than usual.
// It is for a queue that fills and empties as a matter of course, which would otherwise grow anew.
func (q *Queue[T]) Retain(slots int) { q.retained = slots }

// Len counts the items.
func (q *Queue[T]) Len() int { return q.count }

// At is the item that has i others ahead of it. The pointer lasts until the queue changes.
func (q *Queue[T]) At(i int) *T { return &q.slots[(q.head+i)&(len(q.slots)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) { *q.Extend() = item }

// Extend adds a slot at the back as Discard left it, so that a caller can reuse what it points to.
func (q *Queue[T]) Extend() *T {
	if q.count == len(q.slots) {
		grown := make([]T, max(4, 2*q.count))
		n := copy(grown, q.slots[q.head:])
		copy(grown[n:], q.slots[:q.head])
		q.slots, q.head = grown, 0
	}
	q.count++
	return q.At(q.count - 1)
}

// Pop takes the front item, and keeps no reference to it.
func (q *Queue[T]) Pop() (item T) {
	item, q.slots[q.head] = q.slots[q.head], item
	q.Discard()
	return item
}

// Discard drops the front item, and leaves its slot for Extend.
func (q *Queue[T]) Discard() {
	q.head = (q.head + 1) & (len(q.slots) - 1)
	q.count--
	if q.count == 0 && len(q.slots) > max(keptSlots, q.retained) {
		q.slots, q.head = nil, 0
	}
}
