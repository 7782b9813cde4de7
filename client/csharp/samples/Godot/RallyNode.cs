#nullable enable
using System;
using System.Threading;
using Godot;

namespace Rally.Samples
{
    /// <summary>Finds a match through the lobby, and keeps its client polled. Other scripts take it from <see cref="Joined"/>.</summary>
    public partial class RallyNode : Node
    {
        private readonly CancellationTokenSource _exited = new CancellationTokenSource();

        /// <summary>Raised before the client's first Poll, so a handler that is added here misses nothing.</summary>
        public event Action<RallyClient>? Joined;

        [Export] public string LobbyUrl { get; set; } = "http://127.0.0.1:7401";

        [Export] public string Queue { get; set; } = "gems";

        [Export] public string PlayerName { get; set; } = "";

        /// <summary>Shown while there is no link to the match.</summary>
        [Export] public Label? Overlay { get; set; }

        public RallyClient? Client { get; private set; }

        public override async void _Ready()
        {
            // The match goes on while the tree is paused, and other nodes are to see this frame's snapshots.
            ProcessMode = ProcessModeEnum.Always;
            ProcessPriority = -100;
            Show("Finding a match");
            try
            {
                var lobby = new RallyLobby(LobbyUrl, new LobbyOptions { Name = PlayerName });
                Client = await lobby.FindMatchAsync(Queue, _exited.Token);
                if (_exited.IsCancellationRequested)
                {
                    Client.Dispose();
                    return;
                }
                Client.StatusChanged += ShowStatus;
                Joined?.Invoke(Client);
            }
            catch (Exception error) when (error is LobbyException or RallyException or OperationCanceledException)
            {
                if (!_exited.IsCancellationRequested) Show(error.Message);
            }
        }

        public override void _Process(double delta)
        {
            Client?.Poll();
            // The nodes that set the input are not running, and the last one would stand.
            if (GetTree().Paused) Client?.ClearInput();
        }

        public override void _Notification(int what)
        {
            if (what == NotificationApplicationPaused) Client?.ClearInput();
            // A phone may come back on another network.
            if (what == NotificationApplicationResumed) Client?.Reconnect();
        }

        public override void _ExitTree()
        {
            _exited.Cancel();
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
            if (Overlay == null) return;
            Overlay.Text = text;
            Overlay.Visible = text != "";
        }
    }
}
