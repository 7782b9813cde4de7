import { Client, type Options } from "./client.js";
import { RallyError } from "./errors.js";
import { schemaHash } from "./link/schema-pieces.js";
import { Predictor } from "./predictor.js";
import type { RequestOptions } from "./requests.js";
import { blend } from "./typed/blend.js";
import { packed, readPacked } from "./typed/packed.js";
import { parseSchema, type Schema, type Type } from "./typed/schema.js";
import { message, readMessage } from "./typed/tagged.js";
import { deepCopy, ifItFits } from "./typed/values.js";
import { changesBetween, noEntities, View } from "./typed/view.js";
import type { Changes, Fields, GameTypes, Untyped } from "./types.js";
import type { Snapshot } from "./updates.js";

type Names<Types> = keyof Types & string;
type Entity<Game extends GameTypes, Name extends Names<Game["entities"]>> = Readonly<Game["entities"][Name]>;

/**
 * A client for a game that declares its types. It is sent their schema as it joins, and deals in plain
 * objects. Those that it gives out are shared, and must not be written to.
 *
 * `Game` comes from `rally gen`. It only checks the app's code: at run time the server's schema counts.
 */
export class TypedClient<Game extends GameTypes = Untyped> extends Client {
  private schema: Schema | undefined;
  private readonly views = new WeakMap<Snapshot, View>();
  private newest: View | undefined;
  /** The input as the app gave it, to be encoded again for another schema. */
  private input: unknown;
  private reached = 0;

  constructor(token: string, options: Options = {}) {
    super(token, options);
    const reader = {
      hash: 0,
      learn: (encoded: Uint8Array) => {
        this.learn(encoded);
        reader.hash = schemaHash(encoded);
      },
    };
    this.session.claims.schema = reader;
    // Each snapshot is read at once, while the schema is still that of its link.
    this.on("snapshot", (snapshot) => this.viewOf(snapshot));
  }

  /** The entities of a type in the newest snapshot, by id. Each stays the same object until it changes. */
  all<Name extends Names<Game["entities"]>>(type: Name): ReadonlyMap<number, Entity<Game, Name>> {
    return this.typed(this.viewOf(this.snapshot)?.all(type) ?? noEntities);
  }

  /** The entity of a type of which this client sees one, such as the board or its own hand. */
  one<Name extends Names<Game["entities"]>>(type: Name): Entity<Game, Name> | undefined {
    return this.all(type).values().next().value;
  }

  /** The entities of a type as they are to be drawn now: a little in the past, with their lerp fields blended. */
  smooth<Name extends Names<Game["entities"]>>(type: Name): ReadonlyMap<number, Entity<Game, Name>> {
    const moment = this.show();
    const [from, to] = [this.viewOf(moment?.from), this.viewOf(moment?.to)];
    const field = to?.schema.entities.find(({ name }) => name === type);
    if (!moment || !from || !to || !field) return new Map();
    const earlier = from.all(type);
    const blended = Array.from(to.all(type), ([id, later]) => {
      return [id, blend(field, earlier.get(id), later, moment.fraction)] as const;
    });
    return this.typed(new Map(blended));
  }

  /**
   * An entity as it will be once the server has this player's inputs. `step` applies one tick's input as the
   * game does. It starts from a copy, so it may change the entity that it is given, and return that.
   */
  predict<Name extends Names<Game["entities"]>>(
    type: Name,
    id: number,
    step: (entity: Game["entities"][Name], input: Game["input"], tick: number) => Game["entities"][Name],
  ): Game["entities"][Name] | undefined {
    const inputType = this.schema?.input;
    const predictor = new Predictor<Game["entities"][Name] | undefined>(this, {
      restore: (snapshot) => this.typed(this.viewOf(snapshot)?.copy(type, id)),
      step: (entity, input, tick) =>
        entity && inputType ? step(entity, this.typed(readPacked(inputType, input)), tick) : entity,
    });
    const entity = predictor.predict();
    this.reached = predictor.tick;
    return entity;
  }

  /** The tick that the last `predict` reached. */
  get predictedTick(): number {
    return this.reached;
  }

  /**
   * Listens for the snapshots that add, change or remove entities of a type, and returns a function that
   * stops it. If there are some already, it is called at once, with those as added.
   */
  onEntities<Name extends Names<Game["entities"]>>(
    type: Name,
    listener: (changes: Changes<Entity<Game, Name>>) => void,
  ): () => void {
    let seen = noEntities;
    const tell = (snapshot: Snapshot | undefined) => {
      const before = seen;
      seen = this.viewOf(snapshot)?.all(type) ?? noEntities;
      const changes = changesBetween(before, seen);
      if (changes) listener(this.typed(changes));
    };
    tell(this.snapshot);
    return this.on("snapshot", tell);
  }

  /** Listens for the events of a type, and returns a function that stops it. */
  onEvent<Name extends Names<Game["events"]>>(
    type: Name,
    listener: (event: Game["events"][Name], tick: number) => void,
  ): () => void {
    return this.on("event", ({ tick, payload }) => {
      const field = this.schema?.events.find(({ name }) => name === type);
      const event = field && ifItFits(() => readMessage(field, payload));
      if (event) listener(this.typed(event), tick);
    });
  }

  /** Sets the input for every tick from now on. A value out of its range is clamped, and a missing one is zero. */
  override setInput(input: Game["input"] | Uint8Array): void {
    if (ArrayBuffer.isView(input)) {
      super.setInput(input as Uint8Array);
      this.input = undefined;
      return;
    }
    if (this.schema && !this.schema.input) throw new Error(`${this.info?.game} declares no input`);
    super.setInput(this.encodeInput(input));
    this.input = deepCopy(input);
  }

  /** Queues a reliable command. It throws a RangeError, which names the field, if a value is out of its range. */
  override send<Name extends Names<Game["commands"]>>(type: Name, command: Game["commands"][Name]): number;
  override send(command: Uint8Array): number;
  override send(type: string | Uint8Array, command?: unknown): number {
    return super.send(typeof type === "string" ? message(this.commandType(type), command) : type);
  }

  /** Sends a request as `send` does, and resolves with the game's reply. A refusal rejects with a RequestError. */
  override request<Name extends Names<Game["commands"]> & Names<Game["replies"]>>(
    type: Name,
    request: Game["commands"][Name],
    options?: RequestOptions,
  ): Promise<Game["replies"][Name]>;
  override request(command: Uint8Array, options?: RequestOptions): Promise<Uint8Array>;
  override request(type: string | Uint8Array, second?: unknown, options?: RequestOptions): Promise<unknown> {
    if (typeof type !== "string") return super.request(type, second as RequestOptions | undefined);
    return new Promise((resolve) => {
      const asked = this.commandType(type);
      if (!asked.reply) throw new Error(`${type} is a command with no reply: use send`);
      const { reply } = asked;
      const read = (payload: Uint8Array) => {
        // The game may have been upgraded since it was asked.
        const current = this.schema?.commands.find(({ name }) => name === type)?.reply;
        const value = ifItFits(
          () => (current && readMessage(current, payload)) ?? readMessage(reply, payload),
        );
        if (!value) throw new Error(`the game replied to ${type} with another type`);
        return value;
      };
      resolve(super.request(message(asked, second), options).then(read));
    });
  }

  private learn(encoded: Uint8Array): void {
    try {
      this.schema = parseSchema(encoded);
    } catch (error) {
      throw new RallyError("noSchema", error instanceof Error ? error.message : "");
    }
    if (this.input === undefined) return;
    const data = this.encodeInput(this.input);
    this.session.held = data.length > 0 ? { data, saw: 0 } : undefined;
  }

  private encodeInput(input: unknown): Uint8Array {
    return this.schema?.input ? packed(this.schema.input, input) : new Uint8Array();
  }

  private commandType(type: string): Type {
    if (!this.schema) throw new Error(`a command cannot be sent while the client is ${this.status.state}`);
    const { commands } = this.schema;
    const found = commands.find(({ name }) => name === type);
    if (found) return found;
    throw new Error(
      `${type} is not among the game's commands: ${commands.map(({ name }) => name).join(", ")}`,
    );
  }

  private viewOf(snapshot: Snapshot | undefined): View | undefined {
    if (!snapshot || !this.schema) return undefined;
    if (!this.views.has(snapshot)) {
      this.newest = new View(this.schema, snapshot, this.newest);
      this.views.set(snapshot, this.newest);
    }
    return this.views.get(snapshot);
  }

  /** Where what the schema gave is taken for the generated type. */
  private typed<T>(value: ReadonlyMap<number, unknown> | Changes<Fields> | Fields | undefined): T {
    return value as T;
  }
}
