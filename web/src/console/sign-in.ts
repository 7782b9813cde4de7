import { byId, setText } from "../shared/dom.js";
import { linkTo, route } from "./route.js";

const keyItem = "rally.key";
const refusalItem = "rally.refusal";

export function storedKey(): string | null {
  return sessionStorage.getItem(keyItem);
}

/** Takes the key out of the URL, and leaves the rest. */
export function takeKeyFromLink(): boolean {
  const { key, ...rest } = route();
  if (!key) return false;
  sessionStorage.setItem(keyItem, key);
  history.replaceState(null, "", linkTo(rest));
  return true;
}

export function askForKey(): void {
  const form = byId("sign-in", HTMLFormElement);
  const key = byId("key", HTMLInputElement);
  setText(byId("refused", HTMLElement), sessionStorage.getItem(refusalItem) ?? "");
  sessionStorage.removeItem(refusalItem);
  form.hidden = false;
  key.focus();
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(keyItem, key.value);
    location.reload();
  };
}

export function signOut(): void {
  sessionStorage.removeItem(keyItem);
  location.reload();
}

export function refuseKey(): void {
  const key = storedKey();
  if (key === null) return;
  const odd = /[^ -~]|["']/u.exec(key.trim())?.[0];
  const code = odd?.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  const hint = odd ? ` It holds the character ${odd} (U+${code}), which may have come with copying.` : "";
  sessionStorage.setItem(refusalItem, `That key was refused.${hint}`);
  signOut();
}
