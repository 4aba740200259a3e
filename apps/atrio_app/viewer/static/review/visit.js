/** @file Opens one case after another in the same page. */

import { call } from "../api.js";
import { html, replace } from "../dom.js";
import { header } from "../header.js";
import { Draft } from "./draft.js";
import { Screen } from "./screen.js";

const POLL_MS = 1500;

/**
 * @param {HTMLElement} root
 * @param {import("./ohif.js").Imaging} imaging
 */
export function start(root, imaging) {
  const banner = html("div.patient");
  const main = html("main");
  let screen;
  let latest = 0;

  async function open(id) {
    const request = ++latest;
    // The last patient goes at once and whole, so that no image is ever under the wrong name.
    screen?.close();
    screen = null;
    replace(banner);
    history.replaceState(history.state, "", `/review/${id}`);
    const say = (text, ...more) => replace(main, html("div.waiting", html("p", text), more));
    const back = html("a", { href: "/" }, "Back to the worklist");
    say("Opening the case…");
    try {
      let opened;
      while ((opened = await call("GET", `cases/${id}`)).state === "analysing") {
        say(opened.reason || "Atrio is analysing this study…", back);
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
      if (request !== latest) return;
      if (!opened.review) return say(opened.reason, again(id), back);
      imaging.forget(opened.study.study_instance_uid);
      screen = new Screen({ banner, main }, new Draft(opened), imaging, open);
    } catch (error) {
      say(error.message, back);
    }
  }

  function again(id) {
    const onclick = () => call("POST", `cases/${id}/analyse`).finally(() => open(id));
    return html("button", { onclick }, "Analyse again");
  }

  replace(root, header(banner), main);
  open(location.pathname.split("/")[2]);
}
