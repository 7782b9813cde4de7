const item = "rally.name";
const moods = ["Brave", "Calm", "Keen", "Lucky", "Nimble", "Sly", "Swift", "Wild"];
const animals = ["Badger", "Falcon", "Gecko", "Heron", "Lynx", "Otter", "Puffin", "Yak"];

/** The name in the URL, or a made-up one. It lasts as long as the tab, so a reload keeps the seat. */
export function playerName(): string {
  const pick = (words: string[]) => words[Math.floor(Math.random() * words.length)];
  const madeUp = `${pick(moods)} ${pick(animals)} ${10 + Math.floor(Math.random() * 90)}`;
  const name = new URLSearchParams(location.search).get("name") || sessionStorage.getItem(item) || madeUp;
  sessionStorage.setItem(item, name);
  return name;
}

export function forgetName(): void {
  sessionStorage.removeItem(item);
}
