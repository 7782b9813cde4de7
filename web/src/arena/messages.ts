// Arena's commands and events are JSON, as examples/arena/internal/model describes.

export const maxChat = 200;
export const maxName = 20;

export type ArenaEvent =
  | { type: "join" | "leave" | "round" | "over"; seat: number; name: string }
  | { type: "chat"; seat: number; name: string; text: string }
  | { type: "rail"; seat: number; target: number; beam: [number, number, number, number] }
  | { type: "hit" | "kill"; seat: number; target: number }
  | { type: "error"; seat: number; text: string };

export function decodeEvent(payload: Uint8Array): ArenaEvent {
  return JSON.parse(new TextDecoder().decode(payload));
}

export function encodeChat(text: string): Uint8Array {
  return new TextEncoder().encode(JSON.stringify({ type: "chat", text }));
}
