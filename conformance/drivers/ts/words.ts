export type Say = (...words: (string | number)[]) => void;

export const toHex = (data: Uint8Array | string) => Buffer.from(data).toString("hex") || "-";

export const fromHex = (word = "-") => Buffer.from(word === "-" ? "" : word, "hex");
