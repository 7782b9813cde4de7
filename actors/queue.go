package actors

// queue is a first-in, first-out ring that grows on demand. Its zero value is empty.
type queue[T any] struct {
	ring        []T
	head, count int
}

func (q *queue[T]) len() int { return q.count }

func (q *queue[T]) push(item T) {
	if q.count == len(q.ring) {
		grown := make([]T, max(4, 2*len(q.ring)))
		n := copy(grown, q.ring[q.head:])
		copy(grown[n:], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.count)&(len(q.ring)-1)] = item
	q.count++
}

func (q *queue[T]) at(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *queue[T]) front() *T { return q.at(0) }

func (q *queue[T]) pop() (item T) {
	item, q.ring[q.head] = q.ring[q.head], item
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.count--
	return item
}
