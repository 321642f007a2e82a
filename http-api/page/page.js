// Shows the list of indexes or, at #/KEYSPACE/INDEX, the view of one, and keeps it current.

import { List } from "./list.js";
import { byId, call, show, showStatus } from "./parts.js";
import { View } from "./view.js";

const REFRESH_MS = 1000;

const list = new List();
let shown = null;

function navigate() {
  const [path, earlier] = [location.hash.slice("#/".length), shown];
  shown = path ? new View(path) : list;
  byId("main").replaceChildren(shown.root);
  if (earlier) shown.focus(earlier.path);
}

async function refresh() {
  try {
    const overview = await call("overview");
    showStatus(byId("status"), overview.status);
    show(byId("build"), `${overview.version} · ${overview.engine} engine`);
    list.update(overview);
    if (shown !== list) await shown.update(overview);
    show(byId("problem"), overview.problem);
    byId("main").classList.remove("stale");
  } catch (error) {
    showStatus(byId("status"), "UNKNOWN");
    show(byId("problem"), error.message);
    byId("main").classList.add("stale");
  }
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", event.target.elements.token.value.replace(/[^!-~]/g, ""));
  event.target.reset();
});
addEventListener("hashchange", () => {
  navigate();
  refresh();
});

navigate();
for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
