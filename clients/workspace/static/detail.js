// The detail beside the page, and moving among the rows that open one.
import { $, $$, ask, fill, tell } from "./page.js";

export const DETAIL = /^#(f\d+(v\d+)?|leg-[0-9a-f]+(-packet)?)$/;
export const beside = $("#beside");
let opened = "";

// The finding or seat that is open, whichever of its votes or texts is shown.
export const openItem = () => opened.replace(/v\d+$|-packet$/, "");
export const anchorsOf = (row) => (row.dataset.item ?? row.hash.slice(1)).split(" ");

export function open(anchor) {
  const before = openItem();
  opened = anchor;
  history.replaceState(null, "", location.pathname + location.search + (anchor && `#${anchor}`));
  if (openItem() !== before) $("#detail").setAttribute("aria-busy", "true");
  beside.hidden = !anchor;
  mark();
  beside.dispatchEvent(new Event("opened"));
  $("main .chosen")?.scrollIntoView({ block: "nearest" });
  load(true);
}

export async function load(fresh) {
  const anchor = opened, detail = $("#detail");
  if (!anchor) return;
  try {
    const html = await (await ask(beside.dataset.url.replace("ANCHOR", anchor))).text();
    if (anchor !== opened) return;
    fill(detail, html);
    detail.removeAttribute("aria-busy");
    mark();
    if (fresh) {
      detail.scrollTop = 0;
      $(".chosen", detail)?.scrollIntoView({ block: "nearest" });
    }
  } catch (error) {
    if (fresh && $("#toast").hidden) tell(error.message); // never over "Not saved"
  }
}

export function mark() {
  for (const chosen of $$(".chosen")) chosen.classList.remove("chosen");
  if (!opened) return;
  const item = openItem();
  const chosen = `[data-item~="${item}"], .matrix [href="#${opened}"], li#${opened}`;
  for (const node of $$(chosen)) node.classList.add("chosen");
}

// Moves to the next or previous row that is shown and `wanted`, or else stays.
export function step(by, wanted = () => true) {
  const rows = $$("main [data-item], .matrix a.id, #must-fix a.id");
  const isHere = (row) => (beside ? anchorsOf(row).includes(openItem()) : row.matches(":focus-within"));
  const at = rows.findIndex(isHere);
  const ahead = by > 0 ? rows.slice(at + 1) : rows.slice(0, Math.max(at, 0)).reverse();
  const next = ahead.find((row) => !row.hidden && wanted(row));
  const link = next && (next.matches("a") ? next : $("a", next));
  link?.focus();
  if (link && beside) open(link.hash.slice(1));
}
