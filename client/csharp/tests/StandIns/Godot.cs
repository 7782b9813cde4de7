// As much of Godot 4's API as the sample uses, so that it is at least compiled.
using System;

namespace Godot
{
    public class Node
    {
        public const long NotificationApplicationResumed = 2014, NotificationApplicationPaused = 2015;

        public enum ProcessModeEnum : long
        {
            Always = 3,
        }

        public ProcessModeEnum ProcessMode { get; set; }

        public int ProcessPriority { get; set; }

        public SceneTree GetTree() => new SceneTree();

        public virtual void _Ready() { }

        public virtual void _Process(double delta) { }

        public virtual void _Notification(int what) { }

        public virtual void _ExitTree() { }
    }

    public sealed class SceneTree
    {
        public bool Paused { get; set; }
    }

    public sealed class Label : Node
    {
        public string Text { get; set; } = "";

        public bool Visible { get; set; }
    }

    public sealed class ExportAttribute : Attribute
    {
    }
}
