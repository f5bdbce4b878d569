// Where lines and boxes lie, in boxes from the top left dot.

const dotName = (x, y) => `${String.fromCharCode(65 + x)}${y + 1}`;

export class Grid {
  constructor(rows, cols) {
    Object.assign(this, { rows, cols, lines: [] });
    for (let y = 0; y <= rows; y++) for (let x = 0; x < cols; x++) this.#addLine(x, y, x + 1, y);
    for (let y = 0; y < rows; y++) for (let x = 0; x <= cols; x++) this.#addLine(x, y, x, y + 1);
  }

  #addLine(x1, y1, x2, y2) {
    const name = `${dotName(x1, y1)} to ${dotName(x2, y2)}`;
    const middle = { x: (x1 + x2) / 2, y: (y1 + y2) / 2 };
    this.lines.push({ number: this.lines.length, x1, y1, x2, y2, ...middle, down: x1 === x2, name });
  }

  /** The middle of a box, and the name of its top left dot. */
  box(number) {
    const [x, y] = [number % this.cols, Math.floor(number / this.cols)];
    return { x: x + 0.5, y: y + 0.5, name: dotName(x, y) };
  }

  /** The line whose middle is here, if there is one. */
  lineAt(x, y) {
    return this.lines.find((line) => line.x === x && line.y === y);
  }

  /** The numbers of the one or two boxes that a line borders. */
  boxesBeside({ x1, y1, down }) {
    return [down ? [x1 - 1, y1] : [x1, y1 - 1], [x1, y1]]
      .filter(([x, y]) => x >= 0 && y >= 0 && x < this.cols && y < this.rows)
      .map(([x, y]) => y * this.cols + x);
  }

  /** How many sides of a box are among the lines of `moves`. */
  sidesDrawn(box, moves) {
    return moves.filter((move) => this.boxesBeside(this.lines[move]).includes(box)).length;
  }

  /** Where a key leads. Up and down pass through lines of both directions, so all can be reached. */
  step({ x, y, down }, key) {
    const row = this.lines.filter((line) => line.y === y);
    const nextRow = (dy) => this.lineAt(x + (down ? 0.5 : -0.5), y + dy) ?? this.lineAt(x - 0.5, y + dy);
    return {
      ArrowLeft: this.lineAt(x - 1, y) ?? row[0],
      ArrowRight: this.lineAt(x + 1, y) ?? row.at(-1),
      ArrowUp: nextRow(-0.5) ?? this.lineAt(x, y),
      ArrowDown: nextRow(0.5) ?? this.lineAt(x, y),
      Home: row[0],
      End: row.at(-1),
    }[key];
  }
}
