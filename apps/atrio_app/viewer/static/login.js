/** @file The login page. */

import { call } from "./api.js";

/** The page that asked for the login, if it is one of ours. */
function destination() {
  const next = new URL(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  return next.origin === location.origin ? next.href : "/";
}

const form = document.querySelector("form");

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await call("POST", "login", Object.fromEntries(new FormData(form)));
    location.replace(destination());
  } catch (error) {
    form.querySelector("[role=alert]").textContent = error.message;
    form.elements.password.select();
  }
});
