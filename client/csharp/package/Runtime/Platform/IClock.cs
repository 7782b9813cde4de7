using System;

namespace Rally.Platform
{
    /// <summary>A client's time. Replace it, together with the <see cref="INetwork"/>, to run a client in virtual time.</summary>
    public interface IClock
    {
        /// <summary>The time since any fixed moment. It never goes back.</summary>
        TimeSpan Now { get; }

        /// <summary>Makes the alarm in whose calls a client does all its network work.</summary>
        /// <param name="ring">To be called from any one thread at a time, but not from within <see cref="IAlarm.RingBy"/>.</param>
        IAlarm CreateAlarm(Action ring);
    }

    /// <summary>A timer that is set for the earliest of the times that it was given since it last rang.</summary>
    public interface IAlarm : IDisposable
    {
        /// <summary>Asks for a ring at a time on the clock, which may have passed. Any thread may call it, also after Dispose.</summary>
        void RingBy(TimeSpan time);
    }
}
