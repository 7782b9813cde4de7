import { RequestError } from "./errors.js";
import type { Reply } from "./updates.js";

/** The part of an AbortSignal that a request uses. */
export interface Signal {
  readonly aborted: boolean;
  addEventListener(type: "abort", listener: () => void): void;
  removeEventListener(type: "abort", listener: () => void): void;
}

export interface RequestOptions {
  /** Stops the wait, as with `AbortSignal.timeout(5000)`. It does not take the command back. */
  readonly signal?: Signal;
}

/** The commands whose replies are awaited, by number. It outlives links. */
export class Requests {
  private readonly waiting = new Map<number, (reply: Reply) => void>();

  await(command: number, signal: Signal | undefined): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      const abort = () => this.fail(command, new RequestError("aborted"));
      signal?.addEventListener("abort", abort);
      this.waiting.set(command, ({ payload, error }) => {
        signal?.removeEventListener("abort", abort);
        if (error) reject(error);
        else resolve(payload);
      });
    });
  }

  /** Reports whether anyone was waiting. */
  answer(reply: Reply): boolean {
    this.waiting.get(reply.command)?.(reply);
    return this.waiting.delete(reply.command);
  }

  fail(command: number, error: RequestError): void {
    this.answer({ command, payload: new Uint8Array(), error });
  }

  failAll(error: RequestError): void {
    for (const command of Array.from(this.waiting.keys())) this.fail(command, error);
  }
}
