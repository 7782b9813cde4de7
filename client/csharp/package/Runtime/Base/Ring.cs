namespace Rally.Base
{
    /// <summary>A queue whose items can be changed in place. It allocates only to grow.</summary>
    internal sealed class Ring<T>
    {
        // The length is a power of two.
        private T[] _items = new T[8];
        private int _head;

        public int Count { get; private set; }

        public ref T this[int index] => ref _items[(_head + index) & (_items.Length - 1)];

        public void Push(in T item)
        {
            if (Count == _items.Length)
            {
                var larger = new T[2 * Count];
                for (int i = 0; i < Count; i++) larger[i] = this[i];
                (_items, _head) = (larger, 0);
            }
            this[Count++] = item;
        }

        public T Pop() => RemoveAt(0);

        public T RemoveAt(int index)
        {
            T item = this[index];
            for (; index > 0; index--) this[index] = this[index - 1];
            this[0] = default!;
            _head = (_head + 1) & (_items.Length - 1);
            Count--;
            return item;
        }

        public void Clear()
        {
            while (Count > 0) Pop();
        }
    }
}
