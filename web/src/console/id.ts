import { element } from "../shared/dom.js";
import { notify } from "./notices.js";

/** Spells out what would not show, or would pass for a plain space, so that no two ids read the same for it. */
export function legible(id: string): string {
  const spell = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  return id.replace(/^ | $|(?<= ) |(?! )[\s\p{C}\p{Default_Ignorable_Code_Point}]/gu, spell);
}

/** An id in full, as a link if it has somewhere to lead, with a button that copies it. */
export function idView(id: string, href?: string): HTMLElement {
  const text = element("bdi", "", legible(id));
  const copy = element("button", "copy");
  copy.ariaLabel = copy.title = "Copy";
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(id);
      notify(`Copied ${legible(id)}`, "good");
    } catch {
      // A page on plain HTTP has no clipboard, unless it is on localhost.
      prompt("Copy this id", id);
    }
  };
  return element("span", "id", href ? Object.assign(element("a", "", text), { href }) : text, copy);
}
