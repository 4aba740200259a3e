/** @file Questions and passing messages. */

import { html } from "./dom.js";

const TOAST_MS = { good: 4000, bad: 10000 };

/**
 * Shows a form until it is sent or dismissed.
 * @returns {Promise<string>} The value of the button that closed it.
 */
export function modal(...children) {
  const dialog = html("dialog", html("form", { method: "dialog" }, children));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

/** @returns {Promise<?string>} The reason, or null if the reviewer thought better of it. */
export async function askReason(question, verb) {
  const input = html("input", {
    required: true,
    pattern: ".*\\S.*",
    maxlength: 500,
    autocomplete: "off",
  });
  const answer = await modal(
    html("label", html("h2", question), input),
    html(
      "div.row",
      html("button.primary", { value: "yes" }, verb),
      html("button", { formnovalidate: true }, "Cancel"),
    ),
  );
  return answer === "yes" ? input.value.trim() : null;
}

/**
 * @param {string} message
 * @param {"good" | "bad"} [kind]
 */
export function toast(message, kind = "good") {
  const shelf = document.querySelector(".toasts") ?? document.body.appendChild(html("div.toasts"));
  const element = html(`p.${kind}`, { role: kind === "bad" ? "alert" : "status" }, message);
  shelf.append(element);
  setTimeout(() => element.remove(), TOAST_MS[kind]);
}
