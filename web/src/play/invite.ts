import { byId, setText } from "../shared/dom.js";
import { inviteLink } from "./join.js";

/** The Invite button copies the match's link, and shows it too, for a browser that may not copy. */
export function offerInvite(matchId: string): void {
  const link = byId("invite-link", HTMLInputElement);
  const note = byId("invite-note", HTMLElement);
  const button = byId("invite", HTMLButtonElement);
  link.value = inviteLink(matchId);
  link.onfocus = () => link.select();
  button.disabled = false;
  button.onclick = async () => {
    setText(note, "Whoever opens this link joins your match.");
    try {
      await navigator.clipboard.writeText(link.value);
      setText(note, "Copied. Whoever opens it joins your match.");
    } catch {
      link.focus();
    }
  };
}
