// What every part uses: changing the page, keeping what was typed, and asking the server.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const localTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

// Text that is typed and not yet sent. It outlives the page, for as long as the browser's tab.
const draftKey = (name) => `${$("[data-run]")?.dataset.run} ${name}`;
export const drafts = {
  get: (name) => sessionStorage.getItem(draftKey(name)),
  set: (name, text) => sessionStorage.setItem(draftKey(name), text),
  delete: (name) => sessionStorage.removeItem(draftKey(name)),
};

export function restoreDrafts(within) {
  for (const field of $$("[data-draft]", within)) field.value ||= drafts.get(field.id) ?? "";
}

// Nodes are changed in place, so that focus, typing, open panels and scrolling survive an update.
function morph(from, to) {
  if (from.isEqualNode(to)) return;
  if (from.nodeType !== Node.ELEMENT_NODE) return void (from.nodeValue = to.nodeValue);
  for (const name of new Set([...from.getAttributeNames(), ...to.getAttributeNames()])) {
    const value = to.getAttribute(name);
    if (name === "open" || name === "disabled" || value === from.getAttribute(name)) continue;
    if (value === null) from.removeAttribute(name);
    else from.setAttribute(name, value);
  }
  morphChildren(from, to);
}

function morphChildren(from, to) {
  const wanted = new Set([...to.children].map((child) => child.id));
  const known = new Map();
  for (const child of [...from.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) known.set(child.id, child);
    else child.remove();
  }
  let cursor = from.firstChild;
  const drop = () => { const old = cursor; cursor = old.nextSibling; old.remove(); };
  for (const next of [...to.childNodes]) {
    const alike = cursor && !cursor.id && cursor.nodeName === next.nodeName;
    const old = next.id ? known.get(next.id) : alike && cursor;
    while (old && cursor && cursor !== old && !cursor.id) drop();
    if (old && old === cursor) cursor = cursor.nextSibling;
    else from.insertBefore(old || next, cursor);
    if (old) morph(old, next);
  }
  while (cursor) drop();
}

export function fill(region, html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  localise(template.content);
  morphChildren(region, template.content);
  restoreDrafts(region);
}

export function localise(within) {
  for (const time of $$("time", within)) time.textContent = localTime.format(new Date(time.dateTime));
}

export function tell(text) {
  $("#toast span").textContent = text;
  $("#toast").hidden = !text;
}

export async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The workspace does not answer. Start it again with: council ui");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function post(url, fields) {
  const body = fields.has?.("files") ? fields : new URLSearchParams(fields);
  return (await ask(url, { method: "POST", body })).json();
}
