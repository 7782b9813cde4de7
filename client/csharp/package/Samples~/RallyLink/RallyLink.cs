#nullable enable
using System;
using System.Threading;
using UnityEngine;
using UnityEngine.Events;

namespace Rally.Samples
{
    /// <summary>Finds a match through the lobby, and keeps its client polled. Other scripts take it from <see cref="Joined"/>.</summary>
    [DefaultExecutionOrder(-100)] // So that other scripts' Update sees this frame's snapshots.
    public sealed class RallyLink : MonoBehaviour
    {
        public string lobbyUrl = "http://127.0.0.1:7401";
        public string queue = "gems";
        public string playerName = "";
        [Tooltip("Shown while there is no link to the match.")]
        public GameObject? overlay;
        [Tooltip("Is given the overlay's text.")]
        public UnityEvent<string> overlayText = new UnityEvent<string>();

        private readonly CancellationTokenSource _destroyed = new CancellationTokenSource();

        /// <summary>Raised before the client's first Poll, so a handler that is added here misses nothing.</summary>
        public event Action<RallyClient>? Joined;

        public RallyClient? Client { get; private set; }

        private async void Start()
        {
            Show("Finding a match");
            try
            {
                var lobby = new RallyLobby(lobbyUrl, new LobbyOptions { Name = playerName });
                Client = await lobby.FindMatchAsync(queue, _destroyed.Token);
                if (_destroyed.IsCancellationRequested)
                {
                    Client.Dispose();
                    return;
                }
                Client.StatusChanged += ShowStatus;
                Joined?.Invoke(Client);
            }
            catch (Exception error) when (error is LobbyException or RallyException or OperationCanceledException)
            {
                if (!_destroyed.IsCancellationRequested) Show(error.Message);
            }
        }

        private void Update() => Client?.Poll();

        // The last input would stand for as long as the client's thread runs, and a phone may come back on another network.
        private void OnApplicationPause(bool paused)
        {
            if (paused) Client?.ClearInput();
            else Client?.Reconnect();
        }

        private void OnDestroy()
        {
            _destroyed.Cancel();
            Client?.Dispose();
        }

        private void ShowStatus(ClientStatus status) => Show(status.State switch
        {
            ClientState.Connected => "",
            ClientState.Connecting or ClientState.Reconnecting => $"Connecting, attempt {status.Attempt}",
            _ => status.Reason,
        });

        private void Show(string text)
        {
            if (overlay != null) overlay.SetActive(text != "");
            overlayText.Invoke(text);
        }
    }
}
