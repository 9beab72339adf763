// Account names are strangers' text. They enter the page only as text nodes, and the page's
// policy (Trusted Types) makes the browser refuse any other way.
import { SERIES, plot } from "./chart.js";

const PAGE_SIZE = 25;
const LANES = { stranger: "Strangers", device: "Trusted devices", address: "Address" };

const byId = (id) => document.getElementById(id);
let cursor = null;
let shownPage = "";

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const badge = (tone, text) => element("span", `badge ${tone}`, text);
const count = (number) => number.toLocaleString("en");
const terms = (pairs) => pairs.flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]);

// Invisible and direction-changing characters could make one name pass for another.
const visible = (text) => text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`);

function nameOf({ account, scope, address }) {
  const name = element("bdi", "", visible(account ?? address ?? "(name unavailable)"));
  return scope ? [name, " ", element("bdi", "quiet", `at ${visible(scope)}`)] : [name];
}

function timeLeft(seconds) {
  if (seconds === null) return "when unlocked";
  const units = [[172800, 86400, "days"], [7200, 3600, "h"], [60, 60, "min"], [0, 1, "s"]];
  const [, size, unit] = units.find(([from]) => seconds >= from);
  return `in ${Math.ceil(seconds / size)} ${unit}`;
}

function lockName({ holder, level }) {
  if (holder === "operator") return "By an operator";
  if (level === 0) return "Banned";
  return holder === "device" ? `Level ${level}, devices` : `Level ${level}`;
}

function showTrouble(message) {
  byId("trouble").textContent = message;
  byId("trouble").hidden = !message;
}

function showSignedIn(signedIn) {
  document.querySelector("main").hidden = byId("sign-out").hidden = !signedIn;
  byId("sign-in").hidden = signedIn;
}

function signOut() {
  sessionStorage.removeItem("token");
  byId("found").replaceChildren();
  byId("lock-rows").replaceChildren();
  shownPage = "";
  showSignedIn(false);
}

async function call(path, body) {
  const reply = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${sessionStorage.getItem("token")}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(15000),
  }).catch(() => Promise.reject(new Error("Portcullis does not answer.")));
  if (reply.status === 401 || reply.status === 403) {
    signOut();
    throw new Error("That is not the admin token.");
  }
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.message);
  return answer;
}

// What an operator asked for reports its errors in the look-up card, where polling leaves them be.
const asked = (action) => (event) => {
  event.preventDefault();
  action().catch((error) => byId("found").replaceChildren(element("p", "", badge("denied", "Failed"), " ", error.message)));
};

function button(className, label, action) {
  const node = element("button", className, label);
  node.addEventListener("click", asked(action));
  return node;
}

function showStore(store) {
  const megabytes = (bytes) => `${count(Math.ceil(bytes / 2 ** 20))} MiB`;
  const state = store.problem ? badge("denied", store.local_fallback ? "Local fallback" : "Denying") : badge("allowed", "Healthy");
  byId("store-state").replaceChildren(state);
  const rows = [
    ["Address", store.url],
    ["Problem", store.problem],
    ["Memory", store.used_bytes && megabytes(store.used_bytes) + (store.max_bytes ? ` of ${megabytes(store.max_bytes)}` : "")],
    ["Eviction", store.eviction_policy],
    ["Persistence", store.persistence === "off" ? badge("failed", "Off") : store.persistence],
  ];
  byId("store").replaceChildren(...terms(rows.filter(([, value]) => value)));
}

async function showOverview() {
  const { version, store, totals, gates } = await call("overview");
  showSignedIn(true);
  byId("version").textContent = version;
  for (const name of SERIES) byId(`total-${name}`).textContent = count(totals[name]);
  plot(byId("chart"), totals);
  showStore(store);
  byId("scope").hidden = !gates.some((gate) => gate.scoped);
  byId("gates").replaceChildren(...gates.map((gate) =>
    element("li", "", element("b", "", gate.name), element("bdi", "quiet", gate.path),
      gate.shadow ? badge("failed", "Shadow") : badge("allowed", "Enforcing")),
  ));
}

function lockRow(lock) {
  const { gate, account, scope, address } = lock;
  const named = account !== undefined || address !== undefined;
  const cells = [
    nameOf(lock),
    [gate],
    [badge(lock.level >= 3 || lock.level === 0 ? "denied" : "failed", lockName(lock))],
    [timeLeft(lock.seconds_left)],
    named ? [button("plain", "Unlock", () => change("unlock", { gate, account, scope, address }))] : [],
  ];
  return element("tr", "", ...cells.map((cell) => element("td", "", ...cell)));
}

async function showLocks() {
  const page = await call(`locks?${new URLSearchParams({ limit: PAGE_SIZE, ...(cursor && { cursor }) })}`);
  byId("lock-count").textContent = count(page.total);
  byId("no-locks").hidden = page.total > 0;
  byId("first-page").hidden = !cursor;
  byId("next-page").hidden = !page.next;
  byId("next-page").onclick = asked(() => turnTo(page.next));

  // Rows hold still under the pointer and the focus, or a click could unlock the wrong account.
  const rows = byId("lock-rows");
  const content = JSON.stringify(page.locks);
  if (shownPage === "" || (content !== shownPage && !rows.matches(":hover, :focus-within"))) {
    rows.replaceChildren(...page.locks.map(lockRow));
    shownPage = content;
  }
}

function turnTo(next) {
  cursor = next;
  shownPage = "";
  return showLocks();
}

function gateStatus({ gate, shadow, denied, locks, counts }) {
  const rows = [
    ...locks.map((lock) => [lockName(lock), `ends ${timeLeft(lock.seconds_left)}`]),
    ...counts.map((lane) => [LANES[lane.lane], `${lane.failed} failed, ${lane.pending + lane.unknown} unsettled`]),
  ];
  const state = shadow ? badge("failed", "Shadow") : denied ? badge("denied", "Locked") : badge("allowed", "Open");
  return [element("h4", "", gate, state), element("dl", "", ...terms(rows))];
}

async function lookUp(subject, note = "") {
  const { gates } = await call("status", subject);
  byId("found").replaceChildren(
    element("h3", "", ...nameOf(subject)),
    ...gates.flatMap(gateStatus),
    button("", "Unlock", () => change("unlock", subject)),
    subject.address ? "" : button("plain", "Revoke devices", () => change("revoke-devices", subject)),
    element("p", "quiet", note),
  );
}

async function change(action, subject) {
  await call(action, subject);
  await Promise.all([lookUp(subject, action === "unlock" ? "Unlocked." : "Devices revoked."), turnTo(cursor)]);
}

async function refresh() {
  if (!sessionStorage.getItem("token")) return;
  try {
    await showOverview();
    await showLocks();
    showTrouble("");
  } catch (error) {
    showTrouble(error.message);
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  refresh();
});
byId("sign-out").addEventListener("click", signOut);
byId("first-page").addEventListener("click", asked(() => turnTo(null)));
byId("look-up").addEventListener("submit", asked(() => {
  const name = byId("subject").value;
  const scope = byId("scope").value || undefined;
  return lookUp(byId("kind").value === "account" ? { account: name, scope } : { address: name.trim() });
}));

async function poll() {
  await refresh();
  setTimeout(poll, 1000);
}
poll();
