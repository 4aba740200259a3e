/** @file What a reviewer must have seen and read before a result or a label leaves the screen. */

import { html, painter } from "../dom.js";

/** A second press of the key must not pass the next patient, whom nobody has looked at yet. */
const FIRST_LOOK_MS = 700;

const names = (warnings) => warnings.map(({ code, view }) => `${code} ${view}`);

export class Checks {
  warnings = html("section.warnings");
  boxes = html("div.checks");
  hint = html("p.hint");
  functionChecked = false;
  commands = {
    A: ["Acknowledge the warnings", () => this.#toggleWarnings()],
    F: ["Confirm that every frame was checked", () => this.#toggleFunction()],
  };

  #screen;
  #draft;
  #words;
  #paintWarnings = painter(this.warnings, (list) =>
    list.map(({ message }) => html("p.note.caution", message)),
  );
  #paintBoxes = painter(this.boxes, (data) => data && this.#boxes(data));
  #acknowledged = [];
  #firstLook = null;
  #looked = false;

  /**
   * @param {import("./screen.js").Screen} screen
   * @param {{verb: string, allFrames: ?string}} words - What is done, and what more can be done
   *   with every frame checked.
   */
  constructor(screen, words) {
    this.#screen = screen;
    this.#draft = screen.draft;
    this.#words = words;
  }

  get warningsRead() {
    return names(this.#draft.review.warnings).every((name) => this.#acknowledged.includes(name));
  }

  get passed() {
    const { imagesShown, dragging } = this.#screen;
    const { editable, busy } = this.#draft;
    return editable && !this.#obstacle && imagesShown && this.#looked && !busy && !dragging;
  }

  paint() {
    const { review, editable, conflict } = this.#draft;
    const { warnings, measurement } = review;
    if (this.#screen.imagesShown) {
      this.#firstLook ??= setTimeout(() => {
        this.#looked = true;
        this.#draft.changed();
      }, FIRST_LOOK_MS);
    }
    const { allSeen } = this.#screen.work;
    const hasFunction = measurement.function !== null && this.#words.allFrames !== null;
    this.functionChecked &&= allSeen && hasFunction;
    this.#paintWarnings(warnings);
    this.#paintBoxes(
      editable && {
        count: (measurement.lav_max_ml ?? measurement.volume_ml) ? warnings.length : 0,
        read: this.warningsRead,
        hasFunction,
        allSeen,
        checked: this.functionChecked,
      },
    );
    const obstacle = editable && this.#obstacle;
    this.hint.textContent = conflict ?? (obstacle ? `To ${this.#words.verb}, ${obstacle}.` : "");
    this.hint.classList.toggle("bad", conflict !== null);
  }

  close() {
    clearTimeout(this.#firstLook);
  }

  /** What the reviewer must still do, or null. */
  get #obstacle() {
    return this.#screen.work.obstacle ?? (this.warningsRead ? null : "acknowledge the warnings");
  }

  #toggleWarnings() {
    this.#acknowledged = this.warningsRead ? [] : names(this.#draft.review.warnings);
    this.#draft.changed();
  }

  #toggleFunction() {
    this.functionChecked = !this.functionChecked;
    this.#draft.changed();
  }

  #boxes({ count, read, hasFunction, allSeen, checked }) {
    const { allFrames } = this.#words;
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
          { checked: read, onchange: () => this.#toggleWarnings() },
          count > 1 ? `I have read the ${count} warnings` : "I have read the warning",
          "A",
        ),
      hasFunction &&
        box(
          "function",
          { checked, disabled: !allSeen, onchange: () => this.#toggleFunction() },
          allSeen ? `I checked every frame: ${allFrames}` : `To ${allFrames}, play every frame`,
          allSeen ? "F" : "Space",
        ),
    ];
  }
}
