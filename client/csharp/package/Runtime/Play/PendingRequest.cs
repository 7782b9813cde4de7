using System;
using System.Threading;
using System.Threading.Tasks;

namespace Rally.Play
{
    /// <summary>A command whose reply is awaited. The first way in which it ends stands.</summary>
    internal abstract class PendingRequest
    {
        /// <summary>If set, Complete fails it with this.</summary>
        public RequestException? Failure { get; set; }

        public abstract void Complete(ArraySegment<byte> reply);
    }

    internal sealed class PendingRequest<T> : PendingRequest
    {
        // So that no code of the app's runs inside the client's lock, or calls Poll from within Poll.
        private readonly TaskCompletionSource<T> _source = new TaskCompletionSource<T>(TaskCreationOptions.RunContinuationsAsynchronously);
        private readonly Reader _read;
        private CancellationTokenRegistration _cancellation;

        public PendingRequest(Reader read) => _read = read;

        public delegate bool Reader(ArraySegment<byte> payload, out T reply);

        public Task<T> Task => _source.Task;

        /// <summary>Call it outside the client's lock, which forget takes.</summary>
        public void CancelOn(CancellationToken cancellation, Action forget)
        {
            if (!cancellation.CanBeCanceled) return;
            _cancellation = cancellation.Register(() =>
            {
                forget();
                _source.TrySetCanceled(cancellation);
            });
            Task.ContinueWith(_ => _cancellation.Dispose(), TaskScheduler.Default);
        }

        public override void Complete(ArraySegment<byte> payload)
        {
            if (Failure == null && _read(payload, out T reply)) _source.TrySetResult(reply);
            else _source.TrySetException(Failure ?? new RequestException(RequestError.WrongReply, "the game replied with another type"));
        }
    }
}
