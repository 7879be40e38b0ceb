// Forgetting: first what would go and what cannot be reached, then the deed.

import { get, post } from "./api.js";
import { ask } from "./dialog.js";
import { announce, field, h } from "./dom.js";
import { counted, day, number, spaced } from "./format.js";
import { amended, refresh } from "./route.js";
import { excerpt } from "./tree.js";

const MOST_PATHS = 4;

/** @param {string} about @param {string[]} paths */
function files(about, paths) {
  const named = paths.slice(0, MOST_PATHS).map((path) => h("li", {}, h("code", {}, path)));
  const rest = paths.length > MOST_PATHS && h("li", {}, `and ${number(paths.length - MOST_PATHS)} more`);
  return paths.length > 0 && h("div", { class: "about" }, about, h("ul", {}, named, rest));
}

/** @param {string} about @param {number} count */
function remark(about, count) {
  return count > 0 && h("p", { class: "about" }, `${about}: ${number(count)}.`);
}

/** @param {Answers["forget"]} preview */
function sample({ drawers, sample }) {
  const items = sample.map((drawer) =>
    h("li", {}, excerpt(drawer), h("p", { class: "meta" }, `${drawer.wing} / ${drawer.room}, ${day(drawer.said_at)}`)),
  );
  const rest = drawers > sample.length && h("li", {}, `and ${number(drawers - sample.length)} more`);
  return drawers > 0 && h("ul", { class: "doomed", tabindex: 0, "aria-label": "What goes" }, items, rest);
}

/** The facts about those whose names hold these words. @param {string} words */
async function factsNaming(words) {
  const { entities } = await get("entities", { q: words, limit: MOST_PATHS });
  const found = await Promise.all(entities.map(({ name }) => get("facts", { entity: name })));
  const facts = found.flatMap((each) => each.facts);
  const statements = new Set(
    facts.map(({ subject, predicate, object }) => `${subject} ${spaced(predicate)} ${object}`),
  );
  const items = [...statements].map((statement) => h("li", { dir: "auto" }, statement));
  return items.length > 0 && h("ul", { class: "doomed", tabindex: 0, "aria-label": "Facts" }, items);
}

/** @param {Target} target @param {string} [next] The address to show afterwards, if this one will be gone. */
export async function forget(target, next) {
  const preview = await post("forget", target);
  const [isText, drawers] = ["text" in target || "secret" in target, counted(preview.drawers, "drawer")];
  const others = Object.entries(preview.other_rows).map(([table, count]) => `${spaced(table)} (${number(count)})`);
  const what = isText
    ? `It is cut out of ${[...(preview.drawers || !others.length ? [drawers] : []), ...others].join(", ")}. The text around it stays.`
    : `${drawers}${others.length ? `, with ${others.join(", ")},` : ""} will be erased from every file of the palace.`;
  const content = [
    h("p", {}, what, " Mining does not bring it back, and this cannot be undone."),
    sample(preview),
    "text" in target && preview.other_rows.facts ? await factsNaming(target.text) : null,
    remark("Conversations that lose their titles too", preview.titles),
    remark("Drawers of other checkouts that lose the same lines", preview.other_versions),
    remark("Turns that stay, since other conversations hold them", preview.shared_turns),
    remark("Drawers in which it stays as part of a longer word", preview.inside_words),
    remark("Facts that cite it stay", preview.citing_facts),
    files("It is taken out of these earlier palaces too:", preview.scrubbed_files),
    files("The lessons that have it are taken out of these files:", preview.instruction_files),
    files("These half-made copies of the database are deleted:", preview.deleted_files),
    files("It stays in these files, which are not ours to change:", [...preview.originals, ...preview.foreign_files]),
    h("p", { class: "about" }, "Backups and exports that you made keep it."),
  ];
  const act = async () => {
    const done = await post("forget", { ...target, confirm: true });
    // The words may be in the address, and through it in the search box.
    refresh(next ?? (isText ? amended({ q: null, passage_start: null, entity: null }) : undefined));
    announce(done.drawers ? `Forgot ${isText ? "it in " : ""}${counted(done.drawers, "drawer")}.` : "Forgot it.");
  };
  ask("Forget for good?", content, { label: "Forget", act, isDangerous: true });
}

/** Asks which words, starting from those that are selected. */
export function forgetWords(selected = "") {
  const words = h("input", { value: selected, required: true, autocomplete: "off", spellcheck: "false" });
  const about = h("p", {}, "A name, a number or a key is cut out wherever it stands as a whole, in any letter case.");
  ask("Forget some words", [about, field("Words", words)], {
    label: "Preview",
    act: () => forget({ text: words.value }),
  });
}
