/** @file The worklist: cases by state, newest first. */

import { call } from "./api.js";
import { button, html, painter, replace, table } from "./dom.js";
import { header, navigation } from "./header.js";
import { chooseUsefulCase } from "./useful.js";
import {
  DELIVERY_STATES,
  STATES,
  TASKS,
  day,
  figure,
  patientName,
  resultOf,
  sexAndAge,
} from "./words.js";

const PAGE_SIZE = 50;
const REFRESH_MS = 5000;
const TABS = {
  review: { label: "To review", states: ["review", "analysing"] },
  failed: { label: "Failed", states: ["failed"] },
  signed: { label: "Signed", states: ["signed"] },
  closed: { label: "Rejected or withdrawn", states: ["rejected", "withdrawn"] },
  attention: { label: "Needs attention", states: [] },
  all: { label: "All", states: [] },
};

const linkedTab = () => Object.keys(TABS).find((name) => `#${name}` === location.hash) ?? "review";

let tab = linkedTab();
let offset = 0;
let latest = 0;

const search = html("input", {
  type: "search",
  placeholder: "Search by name, ID, accession number or date",
  "aria-label": "Search",
  autofocus: true,
  oninput: () => turnTo("all", 0),
  onkeydown: ({ key }) => key === "Enter" && list.querySelector("a")?.click(),
});
const useful = button("useful", () => chooseUsefulCase(), "Next most useful case…");
const tabs = html("nav.tabs", { "aria-label": "States" });
const list = html("div.cases");
const problem = html("p.bad", { role: "alert" });

const paintTabs = painter(tabs, ({ counts }) =>
  Object.entries(TABS).map(([name, { label }]) =>
    html(
      `button.${name}`,
      { "aria-pressed": String(name === tab), onclick: () => turnTo(name, 0) },
      label,
      counts[name] > 0 && html("span.count", counts[name].toLocaleString("en")),
    ),
  ),
);

const paintTable = painter(list, ({ cases, total, searching }) => {
  if (!cases.length) return html("p.empty", searching ? "No case matches." : "No cases here.");
  const titles = ["Patient", "Study", "LAVI, mL/m²", "Volume, mL", "State", "Notes", "Delivery"];
  return [table(titles, cases.map(row)), total > PAGE_SIZE && pager(total)];
});

function row(entry) {
  const { study, delivery } = entry;
  const name = study ? patientName(study.patient) : "Study not read yet";
  const link = html("a", { href: `/review/${entry.id}` }, name);
  const detail = (...parts) => html("small", parts.filter(Boolean).join(" · "));
  const { volume, index } = resultOf(entry);
  const doubtful = entry.doubtful && entry.state === "review";
  return html(
    "tr",
    { onclick: ({ target }) => target === link || link.click() },
    html("td", link, study && detail(study.patient.id, sexAndAge(study.patient))),
    html("td", day(study?.study_date), study && detail(study.accession_number, study.description)),
    html("td.number.lavi", figure(index)),
    html("td.number", figure(volume), detail(TASKS[entry.task])),
    html(
      "td.state",
      html(`span.badge.${entry.state}`, STATES[entry.state]),
      doubtful && html("span.badge.doubt", "Doubtful"),
    ),
    html(
      "td.notes",
      entry.flags.map(({ message }) => html("p.bad", message)),
      entry.reason && html(entry.state === "failed" ? "p.bad" : "p", entry.reason),
      entry.state !== "failed" &&
        entry.warnings.map(({ message }) => html("p.caution", { title: message }, message)),
    ),
    html("td", delivery && html(`span.badge.${delivery}`, DELIVERY_STATES[delivery])),
  );
}

function pager(total) {
  const end = Math.min(offset + PAGE_SIZE, total);
  const turn = (label, to, disabled) =>
    html("button", { disabled, onclick: () => turnTo(tab, to) }, label);
  return html(
    "div.pager",
    `${offset + 1}–${end} of ${total.toLocaleString("en")}`,
    turn("Newer", offset - PAGE_SIZE, offset === 0),
    turn("Older", end, end === total),
  );
}

function turnTo(name, first) {
  [tab, offset] = [name, first];
  history.replaceState(null, "", `#${tab}`);
  refresh();
}

async function refresh() {
  const request = ++latest;
  const query = new URLSearchParams([
    ...TABS[tab].states.map((state) => ["state", state]),
    ...Object.entries({ search: search.value, attention: tab === "attention" }),
    ...Object.entries({ offset, limit: PAGE_SIZE }),
  ]);
  try {
    const [page, attention] = await Promise.all([
      call("GET", `cases?${query}`),
      call("GET", "cases?attention=true&limit=1"),
    ]);
    if (request !== latest) return;
    const counts = { attention: attention.total };
    for (const [name, { states }] of Object.entries(TABS)) {
      counts[name] ??= states.reduce((sum, state) => sum + (page.counts[state] ?? 0), 0);
    }
    paintTabs({ counts, tab });
    paintTable({ ...page, searching: search.value !== "" });
    replace(problem);
  } catch (error) {
    replace(problem, `${error.message} This list may be out of date.`);
  }
}

document.body.append(
  header(navigation()),
  html("main.worklist", html("div.controls", tabs, search, useful), problem, list),
);
refresh();
window.addEventListener("hashchange", () => turnTo(linkedTab(), 0));
setInterval(() => document.hidden || refresh(), REFRESH_MS);
