import type { Conn } from "./link/conn.js";
import type { QualitySettings } from "./settings.js";
import type { Level, Quality } from "./updates.js";

export const levels: readonly Level[] = ["good", "fair", "poor", "bad"];

/** Keeps one loss among a new or idle link's few packets from reading as a high rate. */
const minPackets = 30;

export function score(settings: QualitySettings, { rttMs, loss, jitterMs }: Omit<Quality, "level">): number {
  return settings.rttWeight * rttMs + settings.lossWeight * loss + settings.jitterWeight * jitterMs;
}

/** The level that follows from a score. It is at most one step from the current one. */
export function decide(settings: QualitySettings, current: Level, score: number): Level {
  const worse = levels[levels.indexOf(current) + 1];
  if (worse && worse !== "good" && score >= settings[worse].enter) return worse;
  if (current !== "good" && score < settings[current].leave)
    return levels[levels.indexOf(current) - 1] ?? "good";
  return current;
}

/** Follows the quality of a session's links. */
export class Meter {
  reading: Quality = { level: "good", rttMs: 0, jitterMs: 0, loss: 0 };
  private samples: { rtt: number; jitter: number; acked: number; lost: number }[] = [];
  private counted = { acked: 0, lost: 0 };
  private due = 0;
  private badSince: number | undefined;

  constructor(private readonly settings: QualitySettings) {}

  /** Forgets the old link's samples. The level then moves by the new link's. */
  restart(): void {
    this.samples = [];
    this.badSince = undefined;
    this.counted = { acked: 0, lost: 0 };
  }

  /** Takes a sample if one is due, and reports whether the level changed. */
  update({ counts, rtt }: Conn, now: number): boolean {
    const { settings, samples } = this;
    if (now < this.due || counts.acked === 0) return false;
    this.due += settings.intervalMs;
    if (this.due <= now) this.due = now + settings.intervalMs;
    const [acked, lost] = [counts.acked - this.counted.acked, counts.lost - this.counted.lost];
    this.counted = { ...counts };
    if (samples.push({ rtt: rtt.smoothed, jitter: rtt.jitter, acked, lost }) > settings.samples)
      samples.shift();

    const sum = (field: keyof (typeof samples)[number]) => samples.reduce((total, s) => total + s[field], 0);
    const reading = {
      rttMs: sum("rtt") / samples.length,
      jitterMs: sum("jitter") / samples.length,
      loss: sum("lost") / Math.max(sum("acked") + sum("lost"), minPackets),
    };
    const before = this.reading.level;
    this.reading = { ...reading, level: decide(settings, before, score(settings, reading)) };
    this.badSince = this.reading.level === "bad" ? (this.badSince ?? now) : undefined;
    return this.reading.level !== before;
  }

  /** How long this link has been bad. */
  badFor(now: number): number {
    return now - (this.badSince ?? now);
  }
}
