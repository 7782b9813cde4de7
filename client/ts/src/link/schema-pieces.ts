import type { Envelope, Welcome } from "../gen/rally/wire/v1/wire_pb.js";
import { crc32c } from "../snapshot/crc32c.js";
import { concat, Malformed } from "../wire.js";

/** Enough for 16 KiB. */
const maxPieces = 19;

export function schemaHash(encoded: Uint8Array): number {
  return Math.max(crc32c(encoded), 1);
}

/** Gathers the game's schema on a link that is claiming the seat. */
export class SchemaPieces {
  /** By index. They are kept whole to be acknowledged later, or else they would read as loss. */
  private readonly carriers = new Map<number, Envelope>();
  private count = 0;

  get envelopes(): Envelope[] {
    return Array.from(this.carriers.values());
  }

  add(envelope: Envelope): void {
    const piece = envelope.control?.schema;
    if (!piece) return;
    this.count ||= piece.count;
    if (piece.count !== this.count || piece.index >= piece.count || piece.count > maxPieces) {
      throw new Malformed("a piece does not fit its schema");
    }
    this.carriers.set(piece.index, envelope);
  }

  /** The encoded schema that a welcome names, or undefined while pieces are missing. */
  join(welcome: Welcome): Uint8Array | undefined {
    if (this.count === 0 || this.carriers.size < this.count) return undefined;
    const pieceAt = (index: number) => this.carriers.get(index)?.control?.schema?.data ?? new Uint8Array();
    const encoded = concat(Array.from({ length: this.count }, (_, index) => pieceAt(index)));
    if (schemaHash(encoded) !== welcome.schemaHash) throw new Malformed("the schema's hash does not match");
    return encoded;
  }
}
