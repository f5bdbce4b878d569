"""What `compare` found: scores and differences whose intervals count the runs, and a verdict."""

import functools
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass, field
from typing import Any

import numpy as np

from dab_arena import reports
from dab_arena.estimates import CONFIDENCE, Estimate, MeanOverRuns, estimate_rate
from dab_arena.training import WATCHING, Training, differences, notes_on_same_weights, values_of
from dab_env._internal.files import AnyPath
from dab_env._internal.jit import Array
from dab_env.errors import one_of

FORMAT = "dots-and-boxes comparison"
VERSION = 2
_POWER = 0.8
_SMALLEST_GAP = 0.02
"""A smaller observed gap is mostly noise, so the seeds needed are worked out for this one."""
_MOST_SEEDS = 200


@dataclass(frozen=True)
class RunScore:
    """One run's result. A score is from 0 to 1."""

    agent: str
    score: float
    by_opponent: dict[str, float]
    by_opening: Array = field(repr=False, compare=False)
    """Its score for each opening, or for each position of the exam."""
    training: Training | None = field(default=None, repr=False, compare=False)
    """How it was trained, if it is a checkpoint."""


@dataclass(frozen=True)
class Comparison(reports.Report):
    """The variants' results. Printing it gives the tables and the verdict of `dab compare`."""

    settings: dict[str, Any]
    runs: dict[str, list[RunScore]]
    """By variant. The first is the baseline."""
    notes: list[str]
    """Which runs or variants were left out, and why."""
    unfinished: dict[str, int] = field(default_factory=dict)
    """For each variant, how many runs are left out because they failed or are not finished."""

    @property
    def differences(self) -> dict[str, dict[str, tuple[Any, Any]]]:
        """By variant, each setting that is unlike the baseline's: that value, and then its own.

        Settings that were chosen count like those that were given. Of a table, such as
        `network_options`, only the entries that differ are shown.
        """
        baseline, *others = self.runs
        return {name: differences(self._trained(baseline), self._trained(name)) for name in others}

    @property
    def scores(self) -> dict[str, Estimate]:
        """Each variant's mean score. With one run, the interval is the whole range."""
        return {name: self._mean(name) for name in self.runs}

    def difference(self, variant: str, other: str) -> Estimate:
        """The mean score of `variant` less that of `other`."""
        return self._mean(variant, other)

    def probability_of_improvement(self, variant: str, other: str) -> Estimate:
        """How often a run of `variant` scores more than a run of `other`. A tie counts half."""
        gaps = np.subtract.outer(*(self._table(name).mean(axis=1) for name in (variant, other)))
        count = min(gaps.shape)

        def estimate(shift: float) -> Estimate:
            # This statistic varies at most as much as a rate over the smaller number of runs does.
            rate = float(np.sign((gaps + shift).round(12)).mean() + 1) / 2
            return estimate_rate(rate * count, count)

        # Other openings could move every gap together.
        shift = gap.opening_margin() if (gap := self._over_runs(variant, other)) else np.inf
        return Estimate(estimate(0).value, estimate(-shift).low, estimate(shift).high)

    def is_better(self, variant: str, other: str) -> bool:
        """Whether the runs show it. With several variants, Holm's correction applies."""
        gap = self._over_runs(variant, other)
        return gap is not None and gap.value > gap.margin(self._verdict_quantile)

    def seeds_needed(self, variant: str, other: str) -> int | None:
        """About how many more runs of each would show their gap, or None if 200 would not."""
        if gap := self._over_runs(variant, other):
            for more in range(1, _MOST_SEEDS + 1):
                shown = gap.margin(self._verdict_quantile, more) + gap.margin(_POWER, more)
                if shown <= max(abs(gap.value), _SMALLEST_GAP):
                    return more
        return None

    @property
    def verdict(self) -> str:
        """One sentence on how each variant compares with the baseline."""
        baseline, *others = self.runs
        findings = [
            self._finding(name, baseline) + self._caveats(name, baseline) for name in others
        ]
        findings += [
            f"{name} has no finished run" for name in self.unfinished if name not in self.runs
        ]
        return "; ".join(findings or [f"there is nothing to compare {baseline} with"]) + "."

    def to_dict(self) -> dict[str, Any]:
        """What `save_json` writes. Scores go from 0 to 1. An estimate has `value`, `low`, `high`.

        The keys are `format` ("dots-and-boxes comparison"), `version` (2), `release`, `settings`,
        `differences`, `notes`, the `verdict` sentence, and `variants` by name. A variant has:

        - `score`, an estimate, and `runs`, each with its `agent`, `score` and `by_opponent`.
        - `trained_against`: the members of the panel that it met in training.

        All but the baseline also have:

        - `difference` and `probability_of_improvement`: estimates, against the baseline.
        - `verdict`: "better", "worse" or null.
        - `seeds_needed`: null if there is a verdict, only one run, or a need for more than 200.
        """
        return reports.json_header(FORMAT, VERSION) | {
            "settings": self.settings,
            "variants": {name: self._variant_dict(name) for name in self.runs},
            "differences": json.loads(json.dumps(self.differences)),
            "notes": self._all_notes(),
            "verdict": self.verdict,
        }

    def _variant_dict(self, name: str) -> dict[str, Any]:
        keys, baseline = ("agent", "score", "by_opponent"), next(iter(self.runs))
        runs = [{key: getattr(run, key) for key in keys} for run in self.runs[name]]
        own = {"score": asdict(self._mean(name)), "runs": runs}
        own["trained_against"] = [one for one, names in self._trainees.items() if name in names]
        if name == baseline:
            return own
        better, worse = self.is_better(name, baseline), self.is_better(baseline, name)
        return own | {
            "difference": asdict(self.difference(name, baseline)),
            "probability_of_improvement": asdict(self.probability_of_improvement(name, baseline)),
            "verdict": "better" if better else "worse" if worse else None,
            "seeds_needed": None if better or worse else self.seeds_needed(name, baseline),
        }

    def save_json(self, path: AnyPath) -> None:
        """Writes everything but the scores by opening."""
        reports.write_json(path, self.to_dict())

    def save_plot(self, path: AnyPath) -> None:
        """Draws every run's score, and each variant's mean and interval. Needs the `plot` extra."""
        with reports.saved_figure(path, 7.5, 1.3 + 0.5 * len(self.runs)) as figure:
            axes = figure.subplots()
            for row, (name, runs) in enumerate(self.runs.items()):
                value, low, high = 100 * np.array(astuple(self._mean(name)))
                scores, errors = [100 * run.score for run in runs], [[value - low], [high - value]]
                axes.plot(scores, [row + 0.2] * len(runs), "k.", alpha=0.5)
                if len(runs) > 1:
                    axes.errorbar(value, row, xerr=errors, fmt="o", capsize=4)
            axes.set_yticks(range(len(self.runs)), list(map(reports.plot_label, self.runs)))
            axes.set_ylim(len(self.runs) - 0.4, -0.6)
            axes.set_xlabel("Score in percent: each run, and the mean with its 95% interval")
            axes.set_title(self._title(), fontsize="medium", wrap=True)
            axes.grid(axis="x", alpha=0.3)

    def sections(self) -> Iterator[reports.Section]:
        baseline, *others = self.runs
        panel = list(self.runs[baseline][0].by_opponent)
        panel = panel if len(panel) > 1 else []
        rows = []
        for name, runs in self.runs.items():
            scores = [run.score for run in runs]
            cells = _cells(self._mean(name), "{:.1%}", len(runs))
            cells.append(f"{min(scores):.1%} to {max(scores):.1%}")
            cells += [f"{np.mean([run.by_opponent[one] for run in runs]):.1%}" for one in panel]
            rows.append([name, str(len(runs)), *cells])
        header = ["Variant", "Runs", "Score", "95% interval", "Worst to best run"]
        header += map(self._marked, panel)
        yield self._title(), reports.text_table(header, rows)
        rows = []
        for name in others:
            runs_a_side = min(len(self.runs[name]), len(self.runs[baseline]))
            points = Estimate(*100 * np.array(astuple(self.difference(name, baseline))))
            chance = _cells(self.probability_of_improvement(name, baseline), "{:.0%}", runs_a_side)
            rows.append([name, *_cells(points, "{:+.1f}", runs_a_side), *chance])
        if rows:
            header = ["Variant", "Points", "95% interval", "P(improvement)", "95% interval"]
            yield f"Differences from {baseline}", reports.text_table(header, rows)
        rows = [
            [name, setting + " (only watches)" * (setting in WATCHING), *map(_shown, values)]
            for name, settings in self.differences.items()
            for setting, values in settings.items()
        ]
        if rows:
            header = ["Variant", "Setting", f"In {baseline}", "In the variant"]
            yield f"Settings unlike those of {baseline}", reports.text_table(header, rows, names=4)
        verdict = re.split("(?<=;) ", f"Verdict: {self.verdict}")
        footnotes = [
            f"* {opponent} is a training opponent of {', '.join(names)}."
            for opponent, names in self._trainees.items()
        ]
        yield "", reports.plain_text(*footnotes, *self._all_notes(), *verdict)

    def _title(self) -> str:
        settings = self.settings
        where = "on {}×{}, {} players, seed {}".format(
            *settings["size"], settings["players"], settings["seed"]
        )
        if "exam_suite" in settings:
            return f"Optimal lines in exam suite {settings['exam_suite']} {where}"
        reward, panel = settings["reward"], ", ".join(map(self._marked, settings["against"]))
        measure = "Wins" if reward == "win" else f"Shares of the reward {reward}"
        return f"{measure} against {panel}, in {settings['games']:,} games each, {where}"

    def _trained(self, variant: str) -> list[Training]:
        return [run.training for run in self.runs[variant] if run.training]

    @functools.cached_property
    def _trainees(self) -> dict[str, list[str]]:
        """For each member of the panel that some run trained against, those runs' variants."""
        trainees: dict[str, list[str]] = {}
        for opponent, name in itertools.product(self.settings.get("against", ()), self.runs):
            if any(opponent in run.opponents for run in self._trained(name)):
                trainees.setdefault(opponent, []).append(name)
        return trainees

    def _marked(self, opponent: str) -> str:
        return f"{opponent}*" if opponent in self._trainees else opponent

    def _all_notes(self) -> list[str]:
        trained = {name: self._trained(name) for name in self.runs}
        notes = [*self.notes, *notes_on_same_weights(trained)]
        for name, runs in trained.items():
            settings = dict.fromkeys(setting for run in runs for setting in run.settings)
            if mixed := [each for each in settings if len(values_of(each, runs)) > 1]:
                notes.append(f"The runs of {name} differ among themselves in {', '.join(mixed)}.")
        return notes

    def _caveats(self, name: str, baseline: str) -> str:
        """What makes the two sides unlike, apart from the idea."""
        caveats = []
        own, other = (
            " or ".join(sorted({run.budget for run in self._trained(side) if run.budget}))
            for side in (name, baseline)
        )
        if own and other and own != other:
            caveats.append(f"the budgets differ: {name} had {own}, and {baseline} {other}")
        for side in (name, baseline):
            if count := self.unfinished.get(side):
                total = count + len(self.runs[side])
                caveats.append(f"{count} of {side}'s {total} runs did not finish")
        return f" ({', and '.join(caveats)})" if caveats else ""

    def _finding(self, name: str, baseline: str) -> str:
        if self._is_the_same(name, baseline):
            return f"{name} has the same weights as {baseline}, so its change did nothing"
        value, low, high = (100 * figure for figure in astuple(self.difference(name, baseline)))
        claim = f"{name} is {'worse' if value < 0 else 'better'} than {baseline}"
        undecided = f"cannot tell yet whether {claim}"
        if self._over_runs(name, baseline) is None:
            return f"{undecided}, since that takes several runs of each"
        if self.is_better(name, baseline) or self.is_better(baseline, name):
            low, high = sorted([abs(low), abs(high)])
            return f"{claim} by {abs(value):.1f} points ({low:.1f} to {high:.1f})"
        if max(-low, high) < 100 * _SMALLEST_GAP:
            return f"cannot tell {name} from {baseline}, within {low:+.1f} to {high:+.1f} points"
        gap = f"a gap of {max(abs(value), 100 * _SMALLEST_GAP):.1f} points"
        if more := self.seeds_needed(name, baseline):
            seeds = reports.counted(more, "more seed")
            return f"{undecided}, but about {seeds} of each would show {gap}"
        return f"{undecided}, and it would take more games as well as more seeds to show {gap}"

    def _is_the_same(self, *sides: str) -> bool:
        """Scores must agree too, since one checkpoint can play with and without search."""
        weights, other_weights = ({run.weights for run in self._trained(side)} for side in sides)
        scores, other_scores = ({run.score for run in self.runs[side]} for side in sides)
        return bool(weights) and weights == other_weights and scores == other_scores

    @functools.cached_property
    def _verdict_quantile(self) -> float:
        """Holm's correction: the error rate is shared among the variants that are undecided."""
        baseline, *others = self.runs
        gaps, undecided = [self._over_runs(name, baseline) for name in others], len(others)
        while True:
            quantile = 1 - (1 - CONFIDENCE) / 2 / max(undecided, 1)
            left = sum(not gap or abs(gap.value) <= gap.margin(quantile) for gap in gaps)
            if left == undecided:
                return quantile
            undecided = left

    def _table(self, variant: str) -> Array:
        runs = self.runs[one_of("variant", variant, list(self.runs))]
        return np.array([run.by_opening for run in runs])

    def _over_runs(self, *variants: str) -> MeanOverRuns | None:
        tables = [self._table(name) for name in variants]
        return MeanOverRuns(*tables) if min(map(len, tables)) > 1 else None

    def _mean(self, variant: str, *less: str) -> Estimate:
        value = float(self._table(variant).mean() - sum(self._table(name).mean() for name in less))
        margin = mean.margin() if (mean := self._over_runs(variant, *less)) else np.inf
        return Estimate(value, max(value - margin, -1.0 if less else 0.0), min(value + margin, 1.0))


def _shown(value: Any) -> str:
    """A setting's value. A tuple holds the values of runs that disagree."""
    if isinstance(value, tuple):
        return " or ".join(map(_shown, value))
    if isinstance(value, dict):
        value = [f"{key}={_shown(each)}" for key, each in value.items()]
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "-"
    return "-" if value is None else value if isinstance(value, str) else json.dumps(value)


def _cells(estimate: Estimate, form: str, runs: int) -> list[str]:
    value, low, high = map(form.format, astuple(estimate))
    return [value, f"{low} to {high}" if runs > 1 else "-"]
