// The keyboard. A key takes effect at once, so the next one already lands in a field that it opened.
import { open, openItem, step } from "./detail.js";
import { $, $$ } from "./page.js";
import { decide, undo, writeNote } from "./triage.js";

const PAUSE_MS = 1000;
// A command that gives `false` found no field to type in.
const COMMANDS = new Map(Object.entries({
  j: () => step(1),
  k: () => step(-1),
  a: () => decide("accepted"),
  d: () => decide("denied"),
  f: () => decide("deferred"),
  m: () => writeNote({ toModify: true }),
  n: () => writeNote({ toModify: false }),
  u: () => $("#decisions > *") && undo(),
  b: () => $("#blind")?.click(),
  "/": () => ($("[data-slash]") ? $("[data-slash]").focus() : false),
}));
for (const tab of "123456789") COMMANDS.set(tab, () => $$("#tabs a")[tab - 1]?.click());

// Words may miss their field, or lose it to an update. They stay words until the writer pauses.
let typingUntil = 0;

function escape(field) {
  if (field) field.blur();
  else if ($(".menu[open]")) $(".menu[open]").open = false;
  else if (openItem()) open("");
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const { key, target } = event, command = COMMANDS.get(key);
  const field = target.matches("input:not([type=checkbox]), textarea, select") && target;
  if (key === "Escape") escape(field);
  if (["Escape", "Enter", "Tab"].includes(key)) typingUntil = 0;
  if (key?.length !== 1) return;
  if (!field && command && event.timeStamp >= typingUntil) {
    event.preventDefault();
    if ((event.repeat && !"jk".includes(key)) || command() !== false) return;
  } else if (!field && key === " " && event.timeStamp >= typingUntil) return; // it scrolls
  if (!event.repeat) typingUntil = event.timeStamp + PAUSE_MS;
});

document.addEventListener("pointerdown", () => (typingUntil = 0));
