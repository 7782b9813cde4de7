/** A level is entered at or above `enter`, and left below `leave`. */
export interface Threshold {
  enter: number;
  leave: number;
}

export interface QualitySettings {
  /** A reading averages the last `samples` samples, taken every `intervalMs`. */
  intervalMs: number;
  samples: number;
  /** The score is the weighted sum of RTT in ms, loss from 0 to 1, and jitter in ms. */
  rttWeight: number;
  lossWeight: number;
  jitterWeight: number;
  fair: Threshold;
  poor: Threshold;
  bad: Threshold;
}

/** The client's tunables. They are plain numbers, so they can come from JSON or an editor's inspector. */
export interface Settings {
  /** How long to try for the first connection. */
  connectTimeoutMs: number;
  /** How long to try to resume. 0 means for as long as the server holds the seat. */
  resumeTimeoutMs: number;
  /** How many attempts in a row may fail. 0 means no limit but the time-outs. */
  maxAttempts: number;
  /** How long one attempt may take to open its socket, and then to claim the seat. */
  attemptTimeoutMs: number;
  /** The wait between attempts doubles from the first of these to the second. */
  minBackoffMs: number;
  maxBackoffMs: number;
  /** How long a running match may be silent before a resume starts beside the old link. */
  silenceMs: number;
  /** How long the level may stay bad before the client tries a fresh socket. */
  badLinkMs: number;

  /** An idle link is pinged this often, and `missedHeartbeats` periods of silence kill it. */
  heartbeatMs: number;
  missedHeartbeats: number;
  /** The bounds of the retransmission time-out. `maxTimeouts` of one command kill the link. */
  minRtoMs: number;
  maxRtoMs: number;
  maxTimeouts: number;
  /** `send` throws while this many commands, or bytes of them, have not committed. */
  maxPendingCommands: number;
  maxPendingBytes: number;

  /** How early an input should reach the server, beyond what jitter and loss call for. */
  inputMarginMs: number;
  /** How far behind the snapshots to draw, beyond what their rate and jitter call for. */
  interpolationMarginMs: number;
  /** How far to extrapolate when snapshots run out. It doubles from the level poor down. */
  extrapolationMs: number;
  quality: QualitySettings;
}

/** Any of the settings. The rest keep their defaults. */
export type SettingsPatch = Partial<Omit<Settings, "quality">> & { quality?: Partial<QualitySettings> };

export function defaultSettings(): Settings {
  return {
    connectTimeoutMs: 10_000,
    resumeTimeoutMs: 0,
    maxAttempts: 0,
    attemptTimeoutMs: 4000,
    minBackoffMs: 50,
    maxBackoffMs: 500,
    silenceMs: 300,
    badLinkMs: 30_000,
    heartbeatMs: 2000,
    missedHeartbeats: 3,
    minRtoMs: 200,
    maxRtoMs: 2000,
    maxTimeouts: 10,
    maxPendingCommands: 8192,
    maxPendingBytes: 4 << 20,
    inputMarginMs: 5,
    interpolationMarginMs: 5,
    extrapolationMs: 100,
    quality: {
      intervalMs: 100,
      samples: 30,
      rttWeight: 0.5,
      lossWeight: 1000,
      jitterWeight: 1,
      fair: { enter: 80, leave: 50 },
      poor: { enter: 200, leave: 140 },
      bad: { enter: 400, leave: 300 },
    },
  };
}

const mayBeZero = /^(resumeTimeoutMs|maxAttempts|extrapolationMs|leave|.*MarginMs|.*Weight)$/;

/** Fills in the defaults. A misspelt name or an unusable value throws. */
export function resolveSettings(patch: SettingsPatch = {}): Settings {
  const settings = defaultSettings();
  merge(settings, patch, "settings");
  return settings;
}

function merge(target: object, patch: unknown, path: string): void {
  if (typeof patch !== "object" || patch === null) throw new TypeError(`${path} must be an object`);
  const defaults = new Map<string, object | number>(Object.entries(target));
  for (const [name, value] of Object.entries(patch)) {
    const current = defaults.get(name);
    if (current === undefined) throw new TypeError(`${path}.${name} is not a setting`);
    if (value === undefined) continue;
    if (typeof current === "object") merge(current, value, `${path}.${name}`);
    else if (typeof value === "number" && (value > 0 || (value === 0 && mayBeZero.test(name)))) {
      Object.assign(target, { [name]: value });
    } else {
      throw new RangeError(`${path}.${name} must be a number ${mayBeZero.test(name) ? "from" : "above"} 0`);
    }
  }
}
