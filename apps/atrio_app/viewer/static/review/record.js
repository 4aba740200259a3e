/** @file Where the case stands: its state, what has been sent where, and who changed what. */

import { html, painter } from "../dom.js";
import { DELIVERY_STATES, STATES, figure, moment } from "../words.js";

const POLL_MS = 1000;
const DESTINATIONS = { fhir: "EHR", archive: "Image archive", pacs: "PACS" };

export class Record {
  #screen;
  #paintStatus;
  #paintDeliveries;
  #paintHistory;
  #poll = null;

  /** @param {import("./screen.js").Screen} screen */
  constructor(screen) {
    this.#screen = screen;
    const [deliveries, entries] = [html("section.deliveries"), html("ol")];
    this.status = html("section.status");
    this.deliveries = deliveries;
    this.history = html("details.history", html("summary", "History"), entries);
    this.#paintStatus = painter(this.status, (data) => this.#statusNodes(data));
    this.#paintDeliveries = painter(deliveries, (list) => list.map((d) => this.#delivery(d)));
    this.#paintHistory = painter(entries, () => screen.draft.case.history.map(entry).reverse());
  }

  paint() {
    const { draft } = this.#screen;
    const { state, flags, signature, confidence, doubtful, deliveries } = draft.case;
    const repeats = ({ message }) => state === "failed" && message.includes(draft.case.reason);
    const reason = draft.review.warnings.some(repeats) ? "" : draft.case.reason;
    const signed = [draft.case.lavi_max_ml_m2, draft.case.lav_max_ml];
    const amending = draft.decided && draft.editable && signed;
    const saved = draft.case.draft;
    this.#paintStatus({ state, reason, flags, signature, confidence, doubtful, amending, saved });
    this.#paintHistory(draft.case.revision);

    // Of each destination, what it is still waiting for, or else the last thing that it received.
    const open = ({ state }) => state === "pending" || state === "held";
    const current = deliveries.filter((d) => open(d) || d.version === signature.version);
    this.#paintDeliveries(current.map((delivery) => ({ ...delivery, updated_at: null })));
    if (this.#poll === null && current.some(({ state }) => state === "pending")) {
      const poll = async () => {
        await draft.pollDeliveries().catch(console.error); // the next poll tries again
        this.#poll = null;
        draft.changed();
      };
      this.#poll = setTimeout(poll, POLL_MS);
    }
  }

  close() {
    clearTimeout(this.#poll);
  }

  #statusNodes({ state, reason, flags, signature, confidence, doubtful, amending, saved }) {
    const screen = this.#screen;
    const undecided = state === "review";
    const stands = flags.length > 0 && flags.every(({ code }) => code === "images-changed");
    return [
      html(
        "div.badges",
        html(`span.badge.${state}`, STATES[state]),
        amending && html("span.badge.doubt", "Amendment not signed"),
        undecided && doubtful && html("span.badge.doubt", "Doubtful"),
        saved && !amending && html("span.badge", "Draft saved"),
        undecided &&
          confidence !== null &&
          html(
            "span.confidence",
            { title: "From 0 to 1. It ranks proposals by doubt, and is not a probability." },
            `Confidence ${figure(confidence, 2)}`,
          ),
      ),
      signature &&
        html(
          "p.quiet",
          `Version ${signature.version} · ${signature.reviewer.name} · ${moment(signature.signed_at)}`,
        ),
      amending &&
        state === "signed" &&
        html("p.quiet", `Signed: ${figure(amending[0])} mL/m², ${figure(amending[1])} mL`),
      reason && html(state === "failed" ? "p.note.bad" : "p.note", reason),
      ["failed", "ignored"].includes(state) &&
        html("button", { onclick: () => screen.analyse() }, "Analyse again"),
      flags.map(({ message }) => html("p.note.bad", message)),
      stands && html("button", { onclick: () => screen.decision.confirm() }, "The result stands"),
    ];
  }

  #delivery({ id, destination, version, state, reason }) {
    const onclick = () => this.#screen.draft.retry(id);
    return html(
      "div",
      { "data-destination": destination },
      html("span", DESTINATIONS[destination], version > 1 && html("small", ` version ${version}`)),
      state === "held" && html("button", { onclick }, "Retry"),
      html(`span.badge.${state}`, DELIVERY_STATES[state]),
      state !== "delivered" && reason && html(state === "held" ? "p.bad" : "p.quiet", reason),
    );
  }
}

function entry({ kind, author, at, summary, lav_max_ml: volume }) {
  return html(
    "li",
    html("b", kind),
    ` by ${author ?? "Atrio"}`,
    html("small", moment(at), volume !== null && ` · ${figure(volume)} mL`),
    summary.map((phrase) => html("p", phrase)),
  );
}
