using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Rally.Games.Parts;
using static Rally.Driver.Words;

namespace Rally.Driver
{
    /// <summary>A client that has joined.</summary>
    internal sealed class Seat
    {
        private readonly RallyClient _client;
        private readonly Action<string> _say;
        private readonly Tally _tally;
        private readonly bool _isTyped;
        // Each gives the line that answers a request.
        private readonly List<Task<string>> _requests = new List<Task<string>>();

        public Seat(RallyClient client, Action<string> say)
        {
            (_client, _say, _tally, _isTyped) = (client, say, new Tally(say), client.Info.Game == "parts");
            if (client.Info.IsLockstep) _ = new Lockstep(client, _tally);
            if (_isTyped) client.On<Note>(note => say($"note {note.Count} {Hex(note.Text)}"));
            else client.EventReceived += (payload, _) => say($"event {Hex(payload)}");
            client.Resynced += () => say("resync");
            client.RoundStarted += number => say($"round {number}");
            client.StatusChanged += Report;
        }

        public void Obey(string verb, string[] words)
        {
            try
            {
                Call(verb, words);
            }
            catch (RallyException error)
            {
                _say($"declined {error.Message}");
            }
        }

        public void Poll()
        {
            _client.Poll();
            foreach (Task<string> answered in _requests.FindAll(request => request.IsCompleted))
            {
                _requests.Remove(answered);
                _say(answered.Result);
            }
        }

        private static async Task<string> AnswerAsync<T>(string id, Task<T> reply, Func<T, string> wordsOf)
        {
            try
            {
                return $"reply {id} ok {wordsOf(await reply)}";
            }
            catch (RequestException error)
            {
                return $"reply {id} {Name(error.Error)}" + (error.Error == RequestError.Refused ? $" {Hex(error.Message)}" : "");
            }
        }

        private static string FieldsOf(Part part) =>
            $"{part.Step}:{(int)(part.X * 4)}:{part.Level}:{(part.Lit ? 1 : 0)}:{Name(part.Kind)}:{Hex(part.Name)}:{OrDash(string.Join(",", part.Tags))}";

        private void Call(string verb, string[] words)
        {
            switch (verb)
            {
                case "send": _client.Send(Bytes(words[0])); break;
                case "input": _client.SetInput(Bytes(words[0])); break;
                case "steer": _client.SetInput(new Stick { X = int.Parse(words[0]), Y = int.Parse(words[1]) }); break;
                case "request": _requests.Add(AnswerAsync(words[0], _client.RequestAsync(Bytes(words[1])), reply => Hex(reply))); break;
                case "order":
                    var order = new Order { Count = int.Parse(words[1]), Text = Text(words[2]) };
                    _requests.Add(AnswerAsync(words[0], _client.RequestAsync(order), receipt => $"{receipt.Count} {Hex(receipt.Text)}"));
                    break;
                case "look": _say(string.Join(" ", View().Prepend("view"))); break;
                case "stats": _say($"stats {_client.Info.Epoch} {_client.Stats.InputsSent} {_client.Stats.HashMismatches}"); break;
                case "spoil":
                    _tally.Mix(1);
                    _say("spoiled");
                    break;
                case "leave": _ = _client.LeaveAsync(); break;
                case "close": _client.Dispose(); break;
                default: throw new ArgumentException($"{verb} is not in the line protocol");
            }
        }

        private IEnumerable<string> View()
        {
            if (_client.Snapshot is not { } snapshot) return Array.Empty<string>();
            if (_isTyped) return snapshot.All<Part>().Select(entity => $"{entity.Id}:{FieldsOf(entity.Value)}");
            return Enumerable.Range(0, snapshot.Count).Select(index => $"{snapshot.IdAt(index)}:{Hex(snapshot.DataAt(index))}");
        }

        private void Report(ClientStatus status)
        {
            if (status.Error != null) _say(Failure(status.Error));
            else if (status.EndReason != "") _say($"ended {status.EndReason} {Hex(status.Result)}");
            else if (status.State != ClientState.Connecting) _say(Name(status.State));
        }
    }
}
