// The page of a chat: Enter sends, the view follows the reply, and a fold can be copied.
import { $, tell } from "./page.js";

const bottom = () => document.documentElement.scrollHeight;
let model = $("#spent")?.dataset.model;

// Call it before an update, and what it returns after. A reader who has scrolled up is left there.
export function followChat() {
  const follows = $("#chat") && innerHeight + scrollY > bottom() - 80;
  return () => {
    if (follows) scrollTo(0, bottom());
    // Another window may have changed it, and the next message must not change it back.
    const now = $("#chat") && $("#spent").dataset.model;
    if (now && now !== model) $("#composer").elements.model.value = model = now;
  };
}

if ($("#chat")) {
  scrollTo(0, bottom());
  $("#message").addEventListener("keydown", (event) => {
    const hasKeyboard = matchMedia("(pointer: fine)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    if (!("busy" in $("#spent").dataset) && event.target.value.trim()) $("#send").click();
  });
  // The browser would press the first button, which may be Fold.
  $("#composer").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    $("#message").focus();
  });
  $("#composer").addEventListener("submit", () => scrollTo(0, bottom()));
  $("#chat").addEventListener("click", ({ target }) => {
    if (!target.matches("[data-copy]")) return;
    navigator.clipboard.writeText($(".text", target.closest(".fold")).textContent).then(
      () => (target.textContent = "Copied"),
      () => tell("The browser did not allow that. Select the text, and copy it."),
    );
  });
}
