// Many links make one stop for Tab, and the arrow keys move among them.
const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function withArrowKeys(container, rows) {
  const links = rows.flat();
  const stopAt = (chosen) => links.forEach((link) => link.setAttribute("tabindex", link === chosen ? 0 : -1));
  stopAt(links[0]);
  container.onkeydown = (event) => {
    const row = rows.findIndex((own) => own.includes(event.target));
    // Alt with an arrow is the browser's Back or Forward.
    if (row < 0 || !(event.key in MOVES) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, across] = MOVES[event.key];
    const column = rows[row].indexOf(event.target) + across;
    const next = down ? rows[row + down]?.[column] ?? rows[row + down]?.at(-1) : rows[row][column];
    if (!next) return;
    stopAt(next);
    next.focus();
  };
}
