/** @file The review's commands: their keys, the toolbar, and the list that `?` shows. */

import { html, painter } from "../dom.js";
import { modal } from "./dialogs.js";

const MOUSE = {
  "Drag a point": "Move it; the arrowhead moves the length's far end",
  "Drag the outline": "Add a point there",
  "Double-click a point": "Remove it; on the length, construct it again",
  Wheel: "Step through the frames; with Ctrl, zoom",
  "Drag the image": "Pan; with the right button, set the grey window",
};

/**
 * @param {import("./screen.js").Screen} screen
 * @returns {Record<string, [string, () => void]>} What each key does, and the function for it.
 */
function commands(screen) {
  const { draft, playhead, decision } = screen;
  const view = () => screen.activeView;
  return {
    S: ["Sign, and open the next case", () => decision.sign(true)],
    "Shift+S": ["Sign, and stay", () => decision.sign(false)],
    A: ["Acknowledge the warnings", () => decision.toggleWarnings()],
    F: ["Confirm that every frame was checked", () => decision.toggleFunction()],
    X: ["Reject the study", () => decision.reject()],
    N: ["Open the next case", () => screen.next()],
    Space: ["Play or pause", () => (playhead.playing ? playhead.pause() : playhead.play())],
    Home: ["Go to end-systole", () => playhead.toEndSystole()],
    "←": ["Previous frame", () => playhead.step(view(), -1)],
    "→": ["Next frame", () => playhead.step(view(), 1)],

    E: ["Make this end-systole in both views", () => screen.setEndSystole(view(), true)],
    "Shift+E": ["The same, in this view only", () => screen.setEndSystole(view(), false)],
    D: ["Draw this frame's outline anew", () => screen.toggleSketch(view())],
    Enter: ["Finish drawing", () => screen.sketching?.finishSketch()],
    Backspace: ["Take back the last point drawn", () => screen.sketching?.sketch.pop()],
    Esc: ["Stop drawing", () => screen.stopSketch()],

    "Ctrl+Z": ["Undo", () => draft.editable && draft.undo()],
    "Ctrl+Shift+Z": ["Redo", () => draft.editable && draft.redo()],
    C: ["Carry corrections to neighbours, or not", () => (draft.carry = !draft.carry)],
    H: ["Hide or show the outlines", () => (screen.outlinesHidden = !screen.outlinesHidden)],
    Z: ["Whole image, or back to the atrium", () => screen.toggleZoom()],
    "?": ["This list", () => help(commands(screen))],
  };
}

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };

function keyName({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  const letter = /^[a-z]$/i.test(key);
  return [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", letter && shiftKey && "Shift"]
    .filter(Boolean)
    .concat(letter ? key.toUpperCase() : (KEY_NAMES[key] ?? key))
    .join("+");
}

function help(table) {
  const rows = (entries, tag) =>
    html(
      "dl.keys",
      entries.map(([key, text]) => [html("dt", html(tag, key)), html("dd", text)]),
    );
  modal(
    html("h2", "Keys"),
    rows(
      Object.entries(table).map(([key, [text]]) => [key, text]),
      "kbd",
    ),
    html("h2", "Mouse"),
    rows(Object.entries(MOUSE), "span"),
    html("div.row", html("button", "Close")),
  );
}

export class Toolbar {
  element = html("div.toolbar");

  #screen;
  #commands;
  #paint = painter(this.element, (data) => this.#buttons(data));

  /**
   * @param {import("./screen.js").Screen} screen
   * @param {AbortSignal} signal - Stops listening to the keyboard.
   */
  constructor(screen, signal) {
    this.#screen = screen;
    this.#commands = commands(screen);
    document.addEventListener("keydown", (event) => this.#press(event), { signal });
    // A control that kept the focus after a click would take the next Space or letter for itself.
    const release = ({ target }) =>
      target.matches("button, summary, [type=checkbox]") && target.blur();
    const afterClick = ({ pointerType }) =>
      pointerType && release({ target: document.activeElement });
    document.addEventListener("click", afterClick, { signal });
  }

  paint() {
    const { draft, playhead, outlinesHidden, zoomedOut, imagesShown } = this.#screen;
    const { editable, canUndo, canRedo, carry } = draft;
    const proposed = draft.case.proposal !== null;
    const { playing } = playhead;
    this.#paint({
      editable,
      canUndo,
      canRedo,
      carry,
      proposed,
      playing,
      outlinesHidden,
      zoomedOut,
      imagesShown,
    });
  }

  #run(name) {
    this.#commands[name][1]();
    this.#screen.draft.changed();
  }

  #press(event) {
    const name = keyName(event);
    const { target } = event;
    if (!Object.hasOwn(this.#commands, name) || document.querySelector("dialog")) return;
    if (target.matches("input:not([type=checkbox]), select")) return;
    if (target.matches("a, button, input, summary") && ["Space", "Enter"].includes(name)) return;
    event.preventDefault();
    const repeats = ["←", "→"].includes(name);
    if ((repeats || !event.repeat) && !this.#screen.dragging) this.#run(name);
  }

  #buttons(state) {
    const { draft } = this.#screen;
    const button = (label, key, { enabled = true, pressed } = {}) =>
      html(
        "button",
        {
          title: `${this.#commands[key][0]} (${key})`,
          "aria-pressed": pressed === undefined ? null : String(pressed),
          disabled: !enabled,
          onclick: () => this.#run(key),
        },
        label,
      );

    const proposal = {
      disabled: !state.editable || !state.proposed,
      onclick: () => draft.backToProposal(),
    };
    const stock = new URLSearchParams({ StudyInstanceUIDs: draft.case.study.study_instance_uid });
    return [
      html(
        "div",
        button(state.playing ? "Pause" : "Play", "Space", { pressed: state.playing }),
        button("Go to ES", "Home"),
        button("ES here in both", "E", {
          enabled: state.editable && state.imagesShown && !state.playing,
        }),
      ),
      html(
        "div",
        button("Undo", "Ctrl+Z", { enabled: state.canUndo }),
        button("Redo", "Ctrl+Shift+Z", { enabled: state.canRedo }),
        html("button", proposal, "Back to proposal"),
        button("Carry to neighbours", "C", { enabled: state.editable, pressed: state.carry }),
      ),
      html(
        "div",
        button("Hide outlines", "H", { pressed: state.outlinesHidden }),
        button("Whole image", "Z", { pressed: state.zoomedOut }),
        html(
          "a.button",
          {
            href: `/viewer?${stock}`,
            target: "_blank",
            title: "Every series, in OHIF's own viewer",
          },
          "All series",
        ),
        button("Keys", "?"),
      ),
    ];
  }
}
