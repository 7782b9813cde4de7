using System;
using System.Collections.Generic;

namespace Rally.Wire
{
    /// <summary>A repeated field of messages, which keeps those that it is cleared of.</summary>
    internal sealed class Repeated<T> where T : ProtoMessage
    {
        private readonly Func<T> _make;
        private List<T>? _items;

        public Repeated(Func<T> make) => _make = make;

        public int Count { get; private set; }

        public T this[int index] => _items![index];

        /// <summary>Adds an empty message, to be filled in.</summary>
        public T Add()
        {
            _items ??= new List<T>();
            if (Count == _items.Count) _items.Add(_make());
            _items[Count].ClearFields();
            return _items[Count++];
        }

        public void Clear() => Count = 0;

        public IEnumerable<T> All()
        {
            for (int i = 0; i < Count; i++) yield return this[i];
        }
    }
}
