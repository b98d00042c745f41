// The page that convenes a council: dropped files, the list of models, and what each kind takes.
import { $, $$ } from "./page.js";

const form = $("#new");

function show() {
  const { kind, change, base } = form.elements;
  for (const part of $$("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(kind.value);
  if (base) base.hidden = change.value !== "since";
  const words = $("#find-model")?.value.toLowerCase().split(/\s+/) ?? [];
  for (const row of $$(".shelf label")) {
    row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
  }
  const seated = $$(".shelf :checked").map((box) => box.value).join(", ");
  $("#seated").textContent = seated ? `Seated: ${seated}` : "With none ticked, your usual bench sits.";
  $("#file-names").textContent = [...form.elements.files.files].map(({ name }) => name).join(", ");
  $("#no-files").hidden = !form.elements.files.files.length;
}

function changed() {
  $("#shown").replaceChildren(); // the estimate was of something else
  show();
}

if (form) {
  show();
  form.addEventListener("input", changed);
  $("#no-files").addEventListener("click", () => changed((form.elements.files.value = "")));
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    const all = new DataTransfer();
    for (const file of [...form.elements.files.files, ...event.dataTransfer.files]) all.items.add(file);
    form.elements.files.files = all.files;
    changed();
  });
  // A page that Back brings up again must not join the run that it has started.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
}
