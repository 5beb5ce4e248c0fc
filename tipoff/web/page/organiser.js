// The organiser's page.

import { pause } from "/shared/api.js";
import { byId, fill, html, refresh } from "/shared/dom.js";
import { counted, whole } from "/shared/words.js";
import { day, devicesCard, item, showLink } from "./account.js";
import { attempt, button, complain, empty, ignoreDoubleClicks, loader, save, showView, tell } from "./feedback.js";
import { call, lift } from "./peer.js";
import { followLink, isAway } from "./signin.js";

const POLL_MS = 5000;
// Pairs that the organiser has said are two works. Only this browser remembers them.
const DISTINCT = "distinct";

function membersView() {
  const form = byId("inviting");
  const nameOf = (it) => it.name || it.shown_name || it.id;
  let shown;

  async function present(name, link) {
    await load();
    const how = link.qr.length ? `Let ${name} scan this, or send the link` : `Send ${name} this command`;
    showLink(byId("invite"), link, `${how} privately. It works once, until ${day(link.expires)}.`);
  }

  async function invite() {
    const { friend, own } = form.elements;
    const name = friend.value.trim();
    const link = await call("invites.make", { name, web: !own.checked });
    form.reset();
    await present(name, link);
  }

  async function change(question, path, { id }) {
    if (!confirm(question)) return;
    await call(path, { id });
    fill(byId("invite"));
    await load();
  }

  async function replace(member, web) {
    const name = nameOf(member);
    const question = `Shut out all of ${name}'s devices, and make an invite that lets ${name} back in?`;
    if (member.state !== "revoked" && !confirm(question)) return;
    await present(name, await call("members.replace", { id: member.id, web }));
  }

  function memberRow(member, hosted) {
    const { shown_name, state, seen } = member;
    if (state === "revoked") {
      const about = `Shut out.${hosted ? " Their ratings are kept for 30 days." : ""}`;
      return item(nameOf(member), about, button("Invite back", () => replace(member, hosted)));
    }
    const when = state === "offline" ? seen && `last seen ${day(seen)}` : state;
    const about = [shown_name && `shown as ${shown_name}`, hosted ? "hosted" : "own computer", when];
    const fate = hosted ? " You can invite them back for 30 days. Then their ratings here are deleted." : "";
    const question = `Remove ${nameOf(member)} from the club?${fate}`;
    const controls = [
      button("Lost device", () => replace(member, hosted)),
      button("Remove", () => change(question, "members.revoke", member), { class: "danger" }),
    ];
    return item(nameOf(member), about.filter(Boolean).join(" · "), controls);
  }

  function inviteRow(invite) {
    const uses = invite.uses_left === null ? "any number of uses" : counted(invite.uses_left, "use");
    const question = `Cancel this invite${invite.used ? ", and remove everyone whom it has admitted" : ""}?`;
    return item(
      invite.name || `Unnamed (${invite.id})`,
      `${uses} left${invite.expires ? `, until ${day(invite.expires)}` : ""}`,
      button("Cancel", () => change(question, "invites.revoke", invite)),
    );
  }

  async function load() {
    const { members, hosted, invites } = await call("members.overview");
    // New rows would take the focus, and a press that is under way.
    const listed = JSON.stringify([members.map((it) => [it.id, it.state, it.shown_name]), hosted, invites]);
    if (listed === shown) return;
    shown = listed;
    const rows = members.map((it) => memberRow(it, hosted.includes(it.id)));
    fill(byId("member-list"), rows.length ? rows : empty("Nobody has joined yet. Invite yourself too."));
    fill(byId("invites"), invites.map(inviteRow));
    byId("open").hidden = !invites.length;
    const current = members.filter((it) => it.state !== "revoked");
    refresh(byId("presence"), `Organiser of ${counted(current.length, "member")}`);
  }

  form.addEventListener("submit", (event) => (event.preventDefault(), attempt(form, invite)));
  return load;
}

function catalogueView() {
  const named = ({ label, details }) => [label, details].filter(Boolean).join(" · ");

  function decisions(ids, suffix = "") {
    async function decide(approve) {
      if (suffix && !approve && !confirm(`Reject ${counted(ids.length, "proposal")}?`)) return;
      const added = await call("proposals.decide", { ids, approve });
      tell(approve ? `Added ${counted(added, "product")}.` : "Rejected.");
      await loadProposals();
    }
    return [button(`Approve${suffix}`, () => decide(true)), button(`Reject${suffix}`, () => decide(false), { class: "quiet" })];
  }

  function showProposals({ proposals, total }) {
    const rows = proposals.map(([it, backers]) =>
      item(named(it), `Proposed by ${counted(backers, "member")}`, decisions([it.id])),
    );
    const ids = proposals.map(([it]) => it.id);
    const which = total > ids.length ? ` these ${ids.length} of ${whole(total)}` : " all";
    fill(byId("all-proposals"), ids.length > 1 && decisions(ids, which));
    fill(byId("proposals"), rows.length ? rows : empty("No proposal is waiting."));
  }

  const distinct = () => JSON.parse(localStorage.getItem(DISTINCT) ?? "[]");

  function pairRow(pair) {
    const row = html("li", { class: "stack pair" });
    const settled = (text, undo) =>
      fill(row, html("div", { class: "lead" }, html("bdi", {}, text), button("Undo", async () => (await undo(), ask()))));

    async function keep(kept, duplicate) {
      await call("duplicates.merge", { kept: kept.id, duplicate: duplicate.id });
      settled(`Merged into ${named(kept)}`, () => call("duplicates.unmerge", { duplicate: duplicate.id }));
    }

    function dismiss() {
      const [ids, store] = [pair.map((it) => it.id), (all) => localStorage.setItem(DISTINCT, JSON.stringify(all))];
      store([...distinct(), ids]);
      settled("Left as two works", () => store(distinct().filter((it) => `${it}` !== `${ids}`)));
    }

    const alike = named(pair[0]) === named(pair[1]);
    const label = (it) => html("bdi", {}, `Keep ${named(it)}`, alike && ` (id ${it.id})`);
    const ask = () =>
      fill(
        row,
        pair.map((it, at) => button(label(it), () => keep(it, pair[1 - at]))),
        button("They are different", dismiss, { class: "quiet" }),
      );
    ask();
    return row;
  }

  const loadProposals = loader(byId("proposals"), "Looking…", () => call("proposals.list"), showProposals);
  const loadDuplicates = loader(
    byId("duplicates"),
    "Comparing titles…",
    () => call("duplicates.list", { distinct: distinct() }),
    (pairs) => fill(byId("duplicates"), pairs.length ? pairs.map(pairRow) : empty("No two products look alike.")),
  );
  return () => Promise.all([loadProposals(), loadDuplicates()]);
}

function hostView() {
  async function download() {
    const name = `tipoff-${new Date().toISOString().slice(0, 10)}.zip`;
    save(await call("backup", {}, { raw: true }), name);
    tell("Backed up. The file has private keys, so keep it private.");
  }
  byId("backup").addEventListener("click", (event) => attempt(event.target, download));
  const [devices, load] = devicesCard();
  byId("host-view").append(devices);
  return load;
}

const views = new Map([
  ["members", membersView()],
  ["catalogue", catalogueView()],
  ["host", hostView()],
]);

async function route() {
  if (!(await followLink())) return;
  if (byId("inside").hidden) {
    await views.get("members")();
    byId("presence").className = "pill good";
    lift();
  }
  await showView(views);
}

addEventListener("hashchange", () => route().catch(complain));
ignoreDoubleClicks();
route().catch(complain);

for (;;) {
  await pause(POLL_MS);
  if (!document.hidden && isAway()) await route().catch(complain);
  else if (!document.hidden && byId("members-view").offsetParent) await views.get("members")().catch(complain);
}
