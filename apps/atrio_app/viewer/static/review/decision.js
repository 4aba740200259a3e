/** @file Signing, and the decisions around it: reject, amend and withdraw. */

import { askReason, toast } from "../dialogs.js";
import { html, painter } from "../dom.js";
import { patientName, resultText } from "../words.js";

/** A second press of the key must not sign the next patient, whom nobody has looked at yet. */
const FIRST_LOOK_MS = 700;

const names = (warnings) => warnings.map(({ code, view }) => `${code} ${view}`);

export class Decision {
  #screen;
  #draft;
  #paintWarnings;
  #paintChecks;
  #paintButtons;
  #acknowledged = [];
  #functionChecked = false;
  #firstLook = null;
  #looked = false;

  /** @param {import("./screen.js").Screen} screen */
  constructor(screen) {
    this.#screen = screen;
    this.#draft = screen.draft;
    const [checks, buttons] = [html("div.checks"), html("div.buttons")];
    this.warnings = html("section.warnings");
    this.hint = html("p.hint");
    this.element = html("footer", checks, this.hint, buttons);
    this.#paintWarnings = painter(this.warnings, (list) =>
      list.map((text) => html("p.note.caution", text)),
    );
    this.#paintChecks = painter(checks, (data) => this.#checks(data));
    this.#paintButtons = painter(buttons, (data) => this.#buttons(data));
  }

  paint() {
    const { review, editable, decided, conflict, case: opened } = this.#draft;
    if (this.#screen.imagesShown) {
      this.#firstLook ??= setTimeout(() => {
        this.#looked = true;
        this.#draft.changed();
      }, FIRST_LOOK_MS);
    }
    const { allSeen } = this.#screen.work;
    this.#functionChecked &&= allSeen;
    this.#paintWarnings(review.warnings.map(({ message }) => message));
    this.#paintChecks({
      editable,
      state: opened.state,
      count: review.warnings.length,
      read: this.#warningsRead,
      hasFunction: review.measurement.function !== null,
      allSeen,
      checked: editable ? this.#functionChecked : opened.signature?.function_confirmed,
    });
    this.#paintButtons({ editable, decided, conflict, state: opened.state });
    const obstacle = editable ? this.#obstacle : null;
    this.hint.textContent = conflict ?? obstacle ?? "";
    this.hint.classList.toggle("bad", conflict !== null);
    for (const button of this.element.querySelectorAll(".signs"))
      button.disabled = obstacle !== null;
  }

  toggleWarnings() {
    this.#acknowledged = this.#warningsRead ? [] : names(this.#draft.review.warnings);
    this.#draft.changed();
  }

  toggleFunction() {
    this.#functionChecked =
      !this.#functionChecked && this.#draft.review.measurement.function !== null;
    this.#draft.changed();
  }

  /** @param {boolean} thenNext - Whether to open the next case afterwards. */
  async sign(thenNext) {
    const draft = this.#draft;
    if (!draft.editable || this.#obstacle !== null) return;
    this.#screen.work.home();
    const amendment = draft.decided;
    const reason = amendment ? await askReason("Why is the result amended?", "Sign amendment") : "";
    if (reason === null) return;
    const fields = {
      warnings_acknowledged: this.#warningsRead,
      function_confirmed: this.#functionChecked,
    };
    if (!(await draft.sign({ ...fields, reason }))) return;
    toast(`Signed for ${patientName(draft.case.study.patient)}: ${resultText(draft.case)}`);
    if (thenNext && !amendment) this.#screen.next();
  }

  async reject() {
    if (this.#draft.decided || this.#draft.case.state === "rejected") return;
    const fields = { duration_s: this.#draft.duration };
    await this.#decide("reject", "Why is this study rejected?", "Reject", fields);
  }

  confirm() {
    return this.#decide("confirm", "Why does the signed result stand?", "Confirm");
  }

  close() {
    clearTimeout(this.#firstLook);
  }

  async #decide(decision, question, verb, fields) {
    const reason = await askReason(question, verb);
    if (reason !== null) await this.#draft.decide(decision, { ...fields, reason });
  }

  get #warningsRead() {
    return names(this.#draft.review.warnings).every((name) => this.#acknowledged.includes(name));
  }

  /** What stands in the way of signing: "" for what passes by itself, and null for nothing. */
  get #obstacle() {
    const { work, imagesShown, dragging } = this.#screen;
    if (work.obstacle) return work.obstacle;
    if (!this.#warningsRead) return "To sign, acknowledge the warnings.";
    return imagesShown && this.#looked && !this.#draft.busy && !dragging ? null : "";
  }

  #checks({ editable, state, count, read, hasFunction, allSeen, checked }) {
    if (!editable) {
      const where = checked ? "is part of the result" : "was not checked, so it was not sent";
      return state === "signed" && hasFunction && html("p.quiet", `Function ${where}.`);
    }
    const box = (name, attributes, text, key) =>
      html(
        "label",
        html("input", { type: "checkbox", name, ...attributes }),
        html("span", text),
        html("kbd", key),
      );
    return [
      count > 0 &&
        box(
          "warnings",
          { checked: read, onchange: () => this.toggleWarnings() },
          count > 1 ? `I have read the ${count} warnings` : "I have read the warning",
          "A",
        ),
      hasFunction &&
        box(
          "function",
          { checked, disabled: !allSeen, onchange: () => this.toggleFunction() },
          allSeen
            ? "I checked every frame: sign function too"
            : "To sign function too, play every frame",
          allSeen ? "F" : "Space",
        ),
    ];
  }

  #buttons({ editable, decided, conflict, state }) {
    const button = (kind, onclick, ...label) => html(`button.${kind}`, { onclick }, label);
    const next = (kind) => button(kind, () => this.#screen.next(), "Next case");
    if (conflict) return button("primary", () => this.#screen.reopen(), "Load the latest version");
    if (!editable) {
      const withdraw = () => this.#decide("withdraw", "Why is the result withdrawn?", "Withdraw");
      return [
        next("primary"),
        button("", () => this.#draft.unlock(), "Amend"),
        state === "signed" && button("danger", withdraw, "Withdraw"),
      ];
    }
    if (decided) {
      return [
        button("primary.signs", () => this.sign(false), "Sign amendment", html("kbd", "S")),
        button("", () => this.#draft.discard(), "Discard amendment"),
      ];
    }
    return [
      button("primary.signs", () => this.sign(true), "Sign and open next", html("kbd", "S")),
      button("signs", () => this.sign(false), "Sign"),
      state !== "rejected" && button("danger", () => this.reject(), "Reject"),
      next(""),
    ];
  }
}
