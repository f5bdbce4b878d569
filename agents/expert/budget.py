"""How much work is left for one move. Work is counted in the solver's nodes."""

import dataclasses
import time

from dab_agents.solver.search import NO_LIMIT


@dataclasses.dataclass
class Budget:
    """True until the deadline passes or the nodes are spent."""

    deadline: float
    nodes: int
    whole: "Budget | None" = None

    def part(self, share: float = 1, nodes: int = NO_LIMIT) -> "Budget":
        """A share of what is left, with at most `nodes`. Spending it spends this budget too."""
        now = time.perf_counter()
        deadline = now + (self.deadline - now) * share
        return Budget(deadline, min(int(self.nodes * share), nodes), self)

    def spend(self, nodes: int) -> None:
        self.nodes -= nodes
        if self.whole:
            self.whole.spend(nodes)

    def __bool__(self) -> bool:
        is_left = self.nodes > 0 and time.perf_counter() < self.deadline
        return is_left and (self.whole is None or bool(self.whole))
