using System;
using System.Buffers.Binary;
using System.Collections.Generic;
using System.IO;
using System.Net;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Text;
using System.Threading;
using System.Threading.Tasks;
using Rally.Base;
using Rally.Wire;

namespace Rally
{
    /// <summary>One call to one node's lobby, in the Connect protocol with protobuf bodies. It fails with a LobbyException, unless it is cancelled.</summary>
    internal sealed class ConnectCall : IDisposable
    {
        private const int MaxMessage = 4 << 20;
        // A stream's message has a byte of flags, and its length.
        private const int PrefixSize = 5, EndOfStream = 2;
        // The first is above the lobby's own timeout, so that its answer comes first. A stream speaks every 10 s.
        private static readonly TimeSpan AnswerTimeout = TimeSpan.FromSeconds(6), StreamSilence = TimeSpan.FromSeconds(15);

        private readonly HttpClient _http;
        private readonly string _url, _session;
        private readonly CancellationToken _cancellation;
        private readonly CancellationTokenSource _timeout;
        private HttpResponseMessage? _response;
        private Stream _body = Stream.Null;

        public ConnectCall(HttpClient http, string url, string session, CancellationToken cancellation)
        {
            (_http, _url, _session, _cancellation) = (http, url, session, cancellation);
            _timeout = CancellationTokenSource.CreateLinkedTokenSource(cancellation);
        }

        /// <summary>Whether a stream has given a message.</summary>
        public bool WasHeard { get; private set; }

        public Task<T> UnaryAsync<T>(string method, ProtoMessage request, T reply) where T : ProtoMessage => Guarded(async () =>
        {
            await SendAsync(method, request.ToArray(), "application/proto").ConfigureAwait(false);
            return Parsed(reply, await ReadAsync(MaxMessage + 1).ConfigureAwait(false));
        });

        public Task OpenStreamAsync(string method, ProtoMessage request) => Guarded(async () =>
        {
            byte[] message = request.ToArray(), body = new byte[PrefixSize + message.Length];
            BinaryPrimitives.WriteInt32BigEndian(body.AsSpan(1), message.Length);
            message.CopyTo(body, PrefixSize);
            await SendAsync(method, body, "application/connect+proto").ConfigureAwait(false);
            return true;
        });

        /// <summary>Any end of the stream is a failure, since the caller stops at the message that it wants.</summary>
        public Task<T> NextAsync<T>(T reply) where T : ProtoMessage => Guarded(async () =>
        {
            byte[] prefix = await ReadAsync(PrefixSize).ConfigureAwait(false);
            int length = prefix.Length == PrefixSize ? BinaryPrimitives.ReadInt32BigEndian(prefix.AsSpan(1)) : -1;
            byte[]? message = length is >= 0 and <= MaxMessage ? await ReadAsync(length).ConfigureAwait(false) : null;
            if (message?.Length != length) throw LobbyException.Passing("the search broke off");
            if ((prefix[0] & EndOfStream) != 0)
            {
                Dictionary<string, object?>? end = JsonObject(message);
                bool hasRetryAfter = end?.GetValueOrDefault("metadata") is Dictionary<string, object?> headers && headers.ContainsKey("Retry-After");
                throw ErrorIn(end?.GetValueOrDefault("error") as Dictionary<string, object?>, hasRetryAfter) ?? LobbyException.Passing("the search broke off");
            }
            Parsed(reply, message);
            WasHeard = true;
            _timeout.CancelAfter(StreamSilence);
            return reply;
        });

        /// <summary>Closes the connection of a stream that has not ended, which is what leaves a queue.</summary>
        public void Dispose()
        {
            _response?.Dispose();
            _timeout.Dispose();
        }

        private static T Parsed<T>(T reply, byte[] encoded) where T : ProtoMessage =>
            encoded.Length <= MaxMessage && reply.TryParse(encoded) ? reply : throw LobbyException.Passing("the answer is malformed");

        private static Dictionary<string, object?>? JsonObject(byte[] text)
        {
            try
            {
                return Json.Parse(Encoding.UTF8.GetString(text)) as Dictionary<string, object?>;
            }
            catch (FormatException)
            {
                return null;
            }
        }

        private static LobbyException? ErrorIn(Dictionary<string, object?>? json, bool hasRetryAfter) =>
            json?.GetValueOrDefault("code") is string code ? LobbyException.Of(code, json.GetValueOrDefault("message") as string ?? "", hasRetryAfter) : null;

        private async Task<T> Guarded<T>(Func<Task<T>> step)
        {
            try
            {
                return await step().ConfigureAwait(false);
            }
            catch (Exception error) when (error is HttpRequestException or IOException or WebException or OperationCanceledException or ObjectDisposedException)
            {
                _cancellation.ThrowIfCancellationRequested();
                throw LobbyException.Passing(_timeout.IsCancellationRequested ? "no answer in time" : error.GetBaseException().Message);
            }
        }

        private async Task SendAsync(string method, byte[] body, string contentType)
        {
            using var request = new HttpRequestMessage(HttpMethod.Post, $"{_url}rally.v1.LobbyService/{method}") { Content = new ByteArrayContent(body) };
            request.Content.Headers.ContentType = new MediaTypeHeaderValue(contentType);
            request.Headers.ExpectContinue = false;
            // Otherwise a runtime may try to read a stream to its end, to keep the connection.
            request.Headers.ConnectionClose = true;
            if (_session != "") request.Headers.TryAddWithoutValidation("Authorization", "Bearer " + _session);

            _timeout.CancelAfter(AnswerTimeout);
            _response = await _http.SendAsync(request, HttpCompletionOption.ResponseHeadersRead, _timeout.Token).ConfigureAwait(false);
            // Mono does not end a read for its token alone.
            _timeout.Token.Register(_response.Dispose);
            _body = await _response.Content.ReadAsStreamAsync().ConfigureAwait(false);
            if (_response.IsSuccessStatusCode && _response.Content.Headers.ContentType?.MediaType == contentType) return;

            int status = (int)_response.StatusCode;
            string detail = $"HTTP {status} from {_url}";
            // An answer that is not the lobby's own may be a proxy's.
            throw ErrorIn(JsonObject(await ReadAsync(64 << 10).ConfigureAwait(false)), _response.Headers.Contains("Retry-After")) ?? status switch
            {
                401 or 403 => new LobbyException(LobbyError.Denied, detail),
                408 or 429 or >= 500 => LobbyException.Passing(detail),
                _ => new LobbyException(LobbyError.NoLobby, detail),
            };
        }

        /// <summary>Gives fewer bytes only at the body's end.</summary>
        private async Task<byte[]> ReadAsync(int count)
        {
            var bytes = new ByteBuffer();
            var chunk = new byte[Math.Min(count, 4096)];
            while (bytes.Length < count)
            {
                int read = await _body.ReadAsync(chunk, 0, Math.Min(chunk.Length, count - bytes.Length), _timeout.Token).ConfigureAwait(false);
                if (read == 0) break;
                bytes.Add(chunk, 0, read);
            }
            _timeout.Token.ThrowIfCancellationRequested();
            return bytes.Span.ToArray();
        }
    }
}
