package ring

import (
	"testing"

	"pgregory.net/rapid"
)

func TestQueueAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queue Queue[int]
		var model []int
		for i, burst := range rapid.SliceOf(rapid.IntRange(-200, 200)).Draw(t, "bursts") {
			for n := range burst {
				queue.Push(i<<8 + n)
				model = append(model, i<<8+n)
			}
			for range min(-burst, len(model)) {
				if got := queue.Pop(); got != model[0] {
					t.Fatalf("popped %d, want %d", got, model[0])
				}
				model = model[1:]
			}
			if queue.Len() != len(model) || len(model) > 0 && *queue.At(len(model) - 1) != model[len(model)-1] {
				t.Fatalf("the queue of %d differs from %v", queue.Len(), model)
			}
		}
	})
}

func TestAnEmptyQueueGivesUpWhatABurstTook(t *testing.T) {
	var queue Queue[int]
	for i := range 1000 {
		queue.Push(i)
	}
	for queue.Len() > 0 {
		queue.Pop()
	}
	if len(queue.slots) > 128 {
		t.Errorf("it keeps %d slots", len(queue.slots))
	}
}
