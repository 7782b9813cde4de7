import { maxName } from "../arena/messages.js";

const item = "rally.name";
const moods = ["Brave", "Calm", "Keen", "Lucky", "Nimble", "Sly", "Swift", "Wild"];
const animals = ["Badger", "Falcon", "Gecko", "Heron", "Lynx", "Otter", "Puffin", "Yak"];

/** The name in the URL, or a made-up one that lasts as long as the tab. It plays no part in who has a seat. */
export function playerName(): string {
  const pick = (words: string[]) => words[Math.floor(Math.random() * words.length)];
  const asked = tidyName(new URLSearchParams(location.search).get("name") ?? "");
  const name = asked || sessionStorage.getItem(item) || `${pick(moods)} ${pick(animals)}`;
  sessionStorage.setItem(item, name);
  return name;
}

/** Makes one short line of a name. It is empty if nothing of it could be seen. */
export function tidyName(name: string): string {
  const line = name.replace(/\p{Bidi_Control}/gu, "").replace(/[\s\p{Cc}\u2800]+/gu, " ");
  const short = [...line.trim()].slice(0, maxName).join("").trim();
  return /[^\s\p{M}\p{Default_Ignorable_Code_Point}]/u.test(short) ? short : "";
}
