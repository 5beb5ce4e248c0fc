import { byId, fill, html } from "/shared/dom.js";
import { figure } from "/shared/figures.js";
import { counted, whole } from "/shared/words.js";
import { button, listenForKeys, warn } from "./feedback.js";
import { call, hosted } from "./peer.js";
import { verdictListing } from "./sharing.js";
import { showWaiting, unmatchedListing } from "./waiting.js";

// The peer's own limit. Checking here saves reading a file that it would refuse.
const EXPORT_MEGABYTES = hosted ? hosted.dataset.uploadBytes / 2 ** 20 : 64;

function base64Of(file) {
  if (file.size > EXPORT_MEGABYTES * 2 ** 20) {
    throw new Error(
      hosted
        ? `${file.name} is over this host's limit of ${EXPORT_MEGABYTES} MB. Import it in parts.`
        : `${file.name} is over ${EXPORT_MEGABYTES} MB, which no history is. Choose the export itself.`,
    );
  }
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () =>
      reject(new Error(`${file.name} cannot be read. If it is a folder, choose ratings.csv in it.`));
    reader.readAsDataURL(file);
  });
}

function tally(summary) {
  const asides = [
    summary.added &&
      `New in the catalogue, which every member can read: ${counted(summary.added, "title")}.`,
    summary.seen && `Seen without a grade, so never suggested: ${whole(summary.seen)}.`,
    summary.wanted && `For your want-to-try list: ${whole(summary.wanted)}.`,
    summary.episodes && `Left out: ${counted(summary.episodes, "episode")}.`,
    summary.overruled &&
      `Your own grade stands for ${counted(summary.overruled, "product")} rated in Tipoff.`,
    summary.forgotten &&
      `Left out: ${counted(summary.forgotten, "rating")} that you had forgotten.`,
    summary.unreadable &&
      `Skipped ${counted(summary.unreadable, "line")}, such as line ${summary.odd[0].line}: ${summary.odd[0].reason}`,
  ];
  return [
    html(
      "dl",
      { class: "figures" },
      figure("Matched", whole(summary.imported), `${whole(summary.changed)} new or changed`),
      figure("Unmatched", whole(summary.unmatched), "kept until the catalogue has them"),
      figure("Unrated", whole(summary.unrated), "not on your shelf"),
    ),
    ...asides.filter(Boolean).map((text) => html("p", { class: "soft small" }, text)),
  ];
}

function exposure({ summary, shown, under_name }) {
  const spare = under_name ? 0 : summary.changed - summary.private - shown.length;
  const waiting = summary.unmatched - summary.unmatched_private;
  const later = [
    spare > 0 && `${whole(spare)} more have no room on your shelf now, and may be shown later.`,
    waiting > 0 &&
      `Unmatched ratings (${whole(waiting)}) may be shown once the catalogue has them.`,
  ].filter(Boolean);
  return [
    html(
      "p",
      {},
      html(
        "strong",
        {},
        shown.length
          ? `Members will see ${counted(shown.length, "verdict")}: good or bad, best first`
          : under_name
            ? "Your shelf stays as it is"
            : "Members will see nothing new",
      ),
    ),
    under_name && html("p", {}, under_name),
    shown.length > 0 && verdictListing(shown),
    later.length > 0 && html("p", { class: "soft small" }, later.join(" ")),
    summary.unmatched > 0 && [
      html("p", {}, html("strong", {}, "No single product fits these, so they wait")),
      unmatchedListing(summary.unmatched_rows, summary.unmatched),
    ],
  ];
}

export function importView() {
  const [panel, input, options] = ["preview", "file", "import-options"].map(byId);
  let file = null;
  let latest = 0;

  function present(...children) {
    fill(panel, ...children);
    panel.hidden = false;
    if (!options.contains(document.activeElement)) panel.focus();
  }

  function finish() {
    file = null;
    options.hidden = panel.hidden = true;
  }

  async function apply(id) {
    const { summary, delivery, problem } = await call("import.apply", { preview: id });
    finish();
    present(
      html("h3", {}, "Imported"),
      tally(summary),
      problem && html("p", { class: "notice" }, `Not all were added, so they wait. ${problem}`),
      html("p", {}, html("a", { href: "#suggestions" }, "See what is suggested now")),
    );
    warn(delivery);
    await showWaiting();
  }

  async function preview() {
    const [mine, { name }] = [++latest, file];
    options.hidden = false;
    present(html("p", { class: "empty" }, `Reading ${name}…`));
    try {
      const settings = {
        private: byId("all-private").checked,
        restore_forgotten: byId("restore").checked,
        scale: byId("scale").value || null,
      };
      const seen = await call("import.preview", {
        data: await base64Of(file),
        name,
        ...settings,
      });
      if (mine !== latest) return;
      const cancel = () => {
        finish();
        input.focus();
      };
      const choices = [
        button("Import", () => apply(seen.id), { class: "primary" }),
        button("Cancel", cancel),
      ];
      present(
        html("h3", {}, `${name} (${seen.summary.source})`),
        tally(seen.summary),
        exposure(seen),
        html("div", { class: "row" }, choices),
      );
    } catch (error) {
      if (mine === latest) present(html("p", { class: "notice", role: "alert" }, error.message));
    }
  }

  function take(files) {
    if (!files.length) return;
    [file] = files;
    byId("scale").value = "";
    location.hash = "#import";
    preview();
  }

  input.addEventListener("change", () => {
    take([...input.files]);
    input.value = ""; // So that the same file can be chosen again.
  });
  options.addEventListener("change", preview);
  // Anywhere on the page, because a near miss would make the browser leave it for the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take([...event.dataTransfer.files]);
    });
  }
  listenForKeys(byId("doubts"));
  return showWaiting;
}
