import { draw, element, moveButton } from "./tables.js";

const part = (id) => document.getElementById(id);
const playable = () => [...document.querySelectorAll("[data-move]:enabled")];
let agents = {};
let game = null;
let busy = false;
let results = [];

async function call(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  if (response.status === 204) return null;
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// One request at a time, so that a second click cannot become a second move.
async function turn(request) {
  if (busy) return;
  busy = true;
  const status = part("status").textContent;
  part("error").textContent = "";
  part("status").textContent = "Thinking…";
  try {
    show(await request());
  } catch (error) {
    part("status").textContent = status;
    part("error").textContent = error.message;
  }
  busy = false;
  showHints();
}

function begin() {
  return turn(async () => {
    if (game?.result === null) await call("DELETE", `sessions/${game.game}`);
    const name = part("agent").value;
    const seat = part("seat").value === "" ? results.length % agents[name].seats : +part("seat").value;
    const level = +part("level").value || null;
    return call("POST", `agents/${encodeURIComponent(name)}/games`, { seat, level });
  });
}

const play = (move) => turn(() => call("POST", `games/${game.game}/moves`, { move }));

function show(view) {
  const hadFocus = game !== null && !part("setup").contains(document.activeElement);
  game = view;
  part("moves").replaceChildren();
  part("table").replaceChildren(draw(view.table, view.seat));
  const onBoard = new Set(playable().map((cell) => cell.dataset.move));
  const others = view.moves.filter(({ move }) => !onBoard.has(move));
  part("moves").append(...others.map(({ move, text }) => moveButton(move, "move", text)));
  if (view.table.raise) part("moves").append(raiseForm(...view.table.raise));
  part("log").replaceChildren(...view.log.toReversed().map((line) => element("li", "", line)));
  const version = view.version === null ? "" : `, version ${view.version}`;
  const level = view.level === null ? "full strength" : `level ${view.level}`;
  part("opponent").textContent = `${part("agent").value}${version}, ${level}`;
  part("status").textContent = view.result === null ? `Your move. ${view.table.you ?? ""}` : ending(view);
  const total = results.reduce((sum, each) => sum + each, 0);
  const signed = total.toLocaleString(undefined, { signDisplay: "exceptZero" });
  part("tally").textContent = results.length ? `Your total after game ${results.length}: ${signed}` : "";
  if (view.result !== null) part("new").focus({ preventScroll: true });
  else if (hadFocus || document.activeElement === part("new")) playable()[0].focus({ preventScroll: true });
}

function ending({ result, table }) {
  results.push(result);
  const amount = table.kind === "board" ? "" : ` ${Math.abs(result).toLocaleString()}`;
  return `${result === 0 ? "A draw" : `You ${result > 0 ? "win" : "lose"}${amount}`}. ${table.you ?? ""}`;
}

function raiseForm(min, max) {
  const amount = Object.assign(element("input", ""), { type: "number", min, max, value: min, required: true });
  amount.ariaLabel = "Amount to raise to";
  const form = element("form", "raise", amount, element("button", "move", "raise to this"));
  form.onsubmit = (event) => (event.preventDefault(), play(`r${amount.valueAsNumber}`));
  return form;
}

async function showHints() {
  const asked = game;
  let policy = {};
  if (part("hints").checked && asked?.result === null) {
    policy = await call("GET", `games/${asked.game}/hint`).then((answer) => answer.policy, () => ({}));
  }
  if (game !== asked) return;
  for (const button of playable()) {
    const percent = Math.round(100 * (policy[button.dataset.move] ?? 0));
    button.querySelector(".hint").textContent = percent ? `${percent}%` : "";
  }
}

// Arrows go to the nearest legal move in their direction.
function step(event) {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!way || event.target.dataset.move === undefined) return;
  event.preventDefault();
  const from = event.target.getBoundingClientRect();
  const distance = (button) => {
    const { x, y } = button.getBoundingClientRect();
    const along = (x - from.x) * way[0] + (y - from.y) * way[1];
    return along > 1 ? along + 3 * Math.abs((x - from.x) * way[1] + (y - from.y) * way[0]) : Infinity;
  };
  playable().filter((each) => distance(each) < Infinity).sort((a, b) => distance(a) - distance(b))[0]?.focus();
}

function chooseAgent() {
  const { levels, level, seats } = agents[part("agent").value];
  const options = (count, make) => Array.from({ length: count }, (_, at) => make(at));
  const numbered = options(levels, (at) => new Option(at + 1, at + 1, false, at + 1 === (level ?? levels)));
  part("level").replaceChildren(...(levels ? numbered : [new Option("full strength", "")]));
  part("seat").replaceChildren(new Option("take turns", ""), ...options(seats, (at) => new Option(at, at)));
  results = [];
  return begin();
}

part("setup").onsubmit = (event) => (event.preventDefault(), begin());
part("agent").onchange = chooseAgent;
part("hints").onchange = showHints;
document.querySelector("main").onkeydown = step;
document.querySelector("main").onclick = ({ target }) => {
  const move = target.closest("[data-move]:enabled")?.dataset.move;
  if (move !== undefined) play(move);
};
addEventListener("pagehide", () => {
  if (game?.result === null) fetch(`sessions/${game.game}`, { method: "DELETE", keepalive: true });
});

agents = await call("GET", "agents");
const names = Object.keys(agents).filter((name) => agents[name].playable);
part("agent").append(...names.map((name) => new Option(name)));
part("setup").hidden = !names.length;
if (names.length) await chooseAgent();
else part("status").textContent = "None of these agents can be played by hand. Use the API.";
