// Positions that the page works out itself: a review's, and those that the server has yet to confirm.

/** `position`, which may be a whole room, after its mover draws `line`. */
export function afterLine(position, line, grid) {
  const { moves, owners, scores, to_move: mover } = position;
  const closed = grid.boxesBeside(grid.lines[line]).filter((box) => grid.sidesDrawn(box, moves) === 3);
  return {
    ...position,
    moves: [...moves, line],
    owners: owners.map((owner, box) => (closed.includes(box) ? mover : owner)),
    scores: scores.map((score, seat) => (seat === mover ? score + closed.length : score)),
    to_move: closed.length ? mover : (mover + 1) % scores.length,
    last_mover: mover,
  };
}

/** Every position of a saved game, from the empty board to the last. */
export function positionsOf({ size, first, seats, moves }, grid) {
  const positions = [{ moves: [], owners: Array(size * size).fill(null), scores: seats.map(() => 0), to_move: first }];
  for (const line of moves) positions.push(afterLine(positions.at(-1), line, grid));
  return positions;
}
