// Deciding on findings. The form is part of the page and not of a detail, and every decision is
// known in advance, so no key has to wait for the server.
import { anchorsOf, beside, open, openItem, step } from "./detail.js";
import { $, $$, drafts, fill, post, tell } from "./page.js";

const form = $("#triage"), note = form?.elements.note;
const unsent = []; // changes that the reader already sees
const undoable = [];
let card = null; // the finding that the form is about
let modifying = false;
let sending = Promise.resolve();

export const whenSaved = () => sending;
export const isSaving = () => unsent.length > 0;

// A finding with its duplicates, as stored and then as changed here.
function cardOf(anchor) {
  const stored = anchor && $(`#decisions [data-findings~="${anchor}"]`);
  if (!stored) return null;
  const { findings, name, decision } = stored.dataset;
  const finding = findings.split(" ")[0];
  const changes = unsent.filter((change) => change.finding === finding);
  return Object.assign({ finding, name, decision, note: stored.textContent }, ...changes);
}

const draftName = ({ finding }) => `note-${finding}`;
const edited = (of) => {
  const draft = drafts.get(draftName(of));
  return draft === null || draft.trim() === of.note ? {} : { note: draft.trim() };
};

export function showTriage() {
  if (!form) return;
  if (cardOf(openItem())?.finding !== card?.finding) note.blur(); // saves it where it belongs
  card = cardOf(openItem());
  form.hidden = !card;
  if (!card) return;
  const text = drafts.get(draftName(card)) ?? card.note;
  if (note.value !== text) note.value = text;
  for (const button of $$("[name=decision]", form)) {
    button.setAttribute("aria-pressed", button.value === card.decision);
  }
  $("#triage-name").textContent = card.name;
  $("#triage-hint").textContent = hint();
  $("#take-back").hidden = !card.decision;
  $("#save-note").hidden = !(card.decision && "note" in edited(card));
}

function hint() {
  if (modifying) return "Enter records it as modified.";
  if (!card.decision) return note.value ? "The note is saved with your decision." : "undecided";
  return unsent.some((change) => change.finding === card.finding) ? "saving…" : card.decision;
}

// Changes queue up behind the reader, who moves on at once. A failed one brings the reader back.
// `turn.changes` is how long the record was before a change, which is where undoing it goes back to.
function send(action, of, fields, turn = {}) {
  const change = { finding: of.finding, ...fields };
  drafts.delete(draftName(of));
  unsent.push(change);
  sending = sending.then(async () => {
    try {
      const url = form.dataset.url.replace("ACTION", action);
      const { decisions, changes } = await post(url, { ...change, changes: turn.changes ?? "" });
      turn.changes = changes;
      fill($("#decisions"), decisions);
    } catch (error) {
      if (fields.note && drafts.get(draftName(of)) === null) drafts.set(draftName(of), fields.note);
      tell(`Not saved. ${of.name}: ${error.message}`);
      if (document.activeElement !== note) open(of.finding);
    }
    unsent.shift();
    showTriage();
  });
  showTriage();
}

function undoableTurn() {
  undoable.push({ ...card });
  return undoable.at(-1);
}

export function decide(decision) {
  if (!card) return;
  tell("");
  send("triage", card, { decision, ...edited(card) }, undoableTurn());
  document.activeElement.blur();
  step(1, (row) => cardOf(anchorsOf(row)[0])?.decision === "");
}

// Only a decision can hold a note, so the note goes back to being a draft.
function takeBack(of, action, turn) {
  const text = drafts.get(draftName(of)) ?? of.note;
  send(action, of, { decision: "", note: "" }, turn);
  if (text) drafts.set(draftName(of), text);
  showTriage();
}

export function undo() {
  const before = undoable.pop();
  if (!before) return tell("Nothing was decided on this page. Open a finding to take it back.");
  open(before.finding);
  const { decision, note: text } = before;
  if (decision) send("restore", card, { decision, note: text }, before);
  else takeBack(card, "restore", before);
}

export function writeNote({ toModify }) {
  if (!card) return false;
  modifying = toModify;
  note.focus();
  note.setSelectionRange(note.value.length, note.value.length);
  showTriage();
  return true;
}

function leaveNote() {
  modifying = false;
  if (card?.decision && "note" in edited(card)) return send("note", card, edited(card));
  if (card && !("note" in edited(card))) drafts.delete(draftName(card));
  showTriage();
}

if (form) {
  beside.addEventListener("opened", showTriage);
  // Another window's turn at the keyboard does not end the note.
  note.addEventListener("blur", () => document.activeElement === note || leaveNote());
  note.addEventListener("input", () => {
    drafts.set(draftName(card), note.value);
    showTriage();
  });
  note.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (modifying) decide("modified");
    else note.blur();
  });
  form.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button?.name === "decision") decide(button.value);
    if (button?.id === "save-note") leaveNote();
    if (button?.id === "take-back") takeBack(card, "undo", undoableTurn());
  });
}
