// The server draws everything. This keeps the page current, and sends its forms.
import { followChat } from "./chat.js";
import { DETAIL, beside, load, mark, open } from "./detail.js";
import "./keys.js";
import "./new.js";
import { $, $$, drafts, fill, localise, post, restoreDrafts, tell } from "./page.js";
import { isSaving, showTriage, whenSaved } from "./triage.js";

let source, retry, version;

function showLink(state, text) {
  $("#link").className = state;
  $("#link").textContent = text;
}

// A hidden tab lets go of its stream, since a browser allows a server only six connections.
function connect() {
  source?.close();
  clearTimeout(retry);
  if (document.hidden || !("live" in document.body.dataset)) return;
  source = new EventSource(location.pathname + location.search);
  source.onmessage = (message) => update(JSON.parse(message.data));
  source.onerror = () => {
    const refused = source.readyState === EventSource.CLOSED;
    showLink("down", refused ? "Signed out: open the link from council ui" : "Not live: reconnecting");
    if (refused) retry = setTimeout(connect, 3000);
  };
}

function update({ title, problem, version: newest, ...regions }) {
  if (problem !== undefined) showLink(problem ? "down" : "up", problem || "Connected");
  if (title) document.title = title;
  const followed = followChat();
  for (const [id, html] of Object.entries(regions)) fill(document.getElementById(id), html);
  followed();
  if (regions.body) { sieve(); mark(); }
  if ("decisions" in regions) showTriage();
  if (newest && newest !== version) {
    version = newest;
    load();
  }
}

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

function sieve() {
  if (!$("#sieve")) return;
  const words = folded($("#sieve-text").value).split(/\s+/);
  const undecided = $("#sieve-open")?.checked;
  for (const row of $$("#docket > a")) {
    const text = folded(row.textContent);
    row.hidden = (undecided && "decided" in row.dataset) || !words.every((w) => text.includes(w));
  }
}

async function submit(form, button) {
  const fields = new FormData(form, button);
  const needed = form.elements[button?.dataset.needs];
  if (needed && !needed.value.trim()) {
    needed.focus();
    return tell("Say what should change.");
  }
  const buttons = $$("button", form);
  const drafted = button?.matches("[data-keeps]") ? [] : $$("[data-draft]", form);
  const sent = drafted.map(({ id, value }) => ({ id, value }));
  for (const each of buttons) each.disabled = true;
  tell("");
  try {
    await whenSaved();
    const { go, show } = await post(button?.getAttribute("formaction") ?? form.action, fields);
    // The form may have been drawn anew meanwhile, and more may have been typed.
    for (const { id, value } of sent.filter(({ id, value }) => drafts.get(id) === value)) {
      drafts.delete(id);
      for (const field of $$(`#${id}`)) if (field.value === value) field.value = "";
    }
    const message = $("#message"), gone = sent.find(({ id }) => id === "message")?.value;
    if (gone && message.value.startsWith(gone)) { // on a slow network, the next is begun already
      drafts.set("message", (message.value = message.value.slice(gone.length).trimStart()));
    }
    if (show) fill($("#shown"), show);
    if (go) location.assign(go);
  } catch (error) {
    tell(error.message);
  }
  for (const each of buttons) each.disabled = false;
}

function search(query) {
  history.replaceState(null, "", location.pathname + query);
  connect();
}

document.addEventListener("click", (event) => {
  const { target } = event;
  for (const menu of $$(".menu[open]")) menu.open = menu.contains(target);
  if (target.closest("[data-dismiss]")) tell("");
  if (target.closest("[data-close]")) open("");
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = target.closest("a"), row = target.closest("tr[data-item], .matrix tbody tr");
  if (!link) return void (row && getSelection().isCollapsed && $("a", row).click());
  const href = link.getAttribute("href");
  if (link.id === "blind") link.hash = location.hash;
  if (link.matches("[data-more]")) {
    event.preventDefault();
    search(href);
  } else if (beside && DETAIL.test(href)) {
    event.preventDefault();
    open(href.slice(1));
  } else if (isSaving() && !link.target) {
    event.preventDefault(); // leaving now would drop the decisions that are on their way
    whenSaved().then(() => $("#toast").hidden && link.click());
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") submit(event.target, event.submitter);
});

let typed;
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-draft]")) drafts.set(target.id, target.value);
  if (target.closest("#sieve")) sieve();
  if (target.form?.matches("[data-search]")) {
    const query = new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value));
    clearTimeout(typed);
    typed = setTimeout(search, 150, query.size ? `?${query}` : "");
  }
});

function follow() {
  if (beside && DETAIL.test(location.hash)) open(location.hash.slice(1));
}

document.addEventListener("visibilitychange", connect);
addEventListener("hashchange", follow);
addEventListener("beforeunload", (event) => isSaving() && event.preventDefault());
localise(document);
restoreDrafts(document);
connect();
follow();
