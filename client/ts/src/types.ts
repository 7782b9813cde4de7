// The types of typed state, as an app sees them.

/** An enum is its value's name. An integer whose range passes 2^53 is a bigint. */
export type Value = boolean | number | bigint | string | readonly Value[] | Fields;

export interface Fields {
  readonly [name: string]: Value;
}

/** The shape of the `Game` that `rally gen` writes. All but `input` map a type's name to that type. */
export interface GameTypes {
  entities: object;
  input: object;
  commands: object;
  /** By the name of the request. */
  replies: object;
  events: object;
}

/** Any game, for an app that has no generated types. */
export interface Untyped {
  entities: Record<string, Fields>;
  input: Fields;
  commands: Record<string, Fields>;
  replies: Record<string, Fields>;
  events: Record<string, Fields>;
}

/** How one snapshot changed the entities of one type. Each map is by id. */
export interface Changes<Entity> {
  readonly added: ReadonlyMap<number, Entity>;
  readonly changed: ReadonlyMap<number, Entity>;
  /** They have their last values. An entity that goes out of sight is removed too. */
  readonly removed: ReadonlyMap<number, Entity>;
  /** All the entities of the type, as they were before. */
  readonly before: ReadonlyMap<number, Entity>;
}
