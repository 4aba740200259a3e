/** @file The bar along the top of the worklist and the review. */

import { call } from "./api.js";
import { html } from "./dom.js";

async function logOut() {
  await call("POST", "logout");
  location.assign("/login");
}

/** @param {...import("./dom.js").Child} middle */
export function header(...middle) {
  const user = html("span.user");
  call("GET", "me").then(({ name }) => user.append(name), console.error);
  const icon = html("img", { src: "/static/icon.svg", alt: "" });
  return html(
    "header.top",
    html("a.brand", { href: "/", title: "Worklist" }, icon, "Atrio"),
    html("div.middle", middle),
    html("span.research", "Research use, not a medical device"),
    user,
    html("button.plain", { onclick: logOut }, "Log out"),
  );
}
