// Draws a table of each kind. All that comes from the server is put in as text.

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function moveButton(move, className, ...children) {
  const button = element("button", className, ...children, element("small", "hint"));
  button.dataset.move = move;
  return button;
}

function board({ columns, cells, style }) {
  const grid = element("div", `board ${style}`);
  grid.style.setProperty("--columns", columns);
  for (const { name, stone, move, last } of cells) {
    const owner = stone === null ? "empty" : ["first", "second"][stone];
    const cell = moveButton(move ?? "", `cell ${owner}${last ? " last" : ""}`, element("span", "stone"));
    cell.title = name;
    cell.disabled = move === null;
    cell.ariaLabel = stone === null ? name : `${name}, ${owner} player's`;
    grid.append(cell);
  }
  return grid;
}

function cards(names) {
  const suits = { c: "♣", d: "♦", h: "♥", s: "♠" };
  const drawn = names.map((name) => {
    if (name === null) return Object.assign(element("span", "card back"), { role: "img", ariaLabel: "hidden card" });
    const red = name[1] === "d" || name[1] === "h";
    return element("span", red ? "card red" : "card", name[0].replace("T", "10"), suits[name[1]] ?? "");
  });
  return element("div", "cards", ...drawn);
}

function poker({ street, pot, board, players }, seat) {
  const place = ({ name, hole, put_in, behind }) => {
    const left = behind === null ? "" : `, ${behind.toLocaleString()} behind`;
    const chips = `put in ${put_in.toLocaleString()}${left}`;
    return element("div", "player", cards(hole), element("div", "", element("b", "", name), ` ${chips}`));
  };
  const middle = element("div", "middle", cards(board), `${street} · pot ${pot.toLocaleString()}`);
  return element("div", "felt", place(players[1 - seat]), middle, place(players[seat]));
}

const text = (table) => element("pre", "", table.text);

export const draw = (table, seat) => ({ board, poker, text })[table.kind](table, seat);
