"""Finds each margin from the linearised loop where that holds, and otherwise from simulations."""

import math

from threadpoolctl import threadpool_limits

from followsuit.display.text import number
from followsuit.parameters import Indices, Progress
from followsuit.simulation.run import run
from followsuit.simulation.symbolic_loop import Unsupported
from followsuit.simulation.system import System
from followsuit.stability.exact import Exact
from followsuit.stability.linearisation import Linearisation
from followsuit.stability.margins import Figure, Margins
from followsuit.stability.string_gain import chain_order, exact_string_gain
from followsuit.stability.string_trials import simulated_string_gain
from followsuit.stability.trials import TrialCheck, bisect, lean, searches

SEARCHED = ("lowest_gain", "highest_gain", "delay", "link_delay")


class MarginAnalysis:
    """Of a system whose laws have been learned. `max_error` is the RMS error that simulations may have."""

    def __init__(
        self, system: System, max_error: float | None, threads: int | None, progress: Progress | None
    ) -> None:
        self.system, self.max_error, self.threads, self.progress = system, max_error, threads, progress
        self.order: Indices | None = None if system.phases else chain_order(system.graph)
        self.names = [*SEARCHED, *(() if self.order is None else ["string_gain"])]
        self.figures: dict[str, Figure] = {}
        self.notes: list[str] = []
        self.frequency: float | None = None
        self.allowed: float | None = None

    def margins(self, simulate: bool) -> Margins:
        with threadpool_limits(self.threads):
            stable = simulate or self._from_linearisation()
        if stable and len(self.figures) < len(self.names):
            stable = self._from_simulations()
        figures = {name: self.figures[name] for name in self.names}
        return Margins(stable, figures, tuple(dict.fromkeys(self.notes)), self.frequency, self.allowed)

    def _none(self, exact: bool, note: str) -> bool:
        self.figures, self.frequency = dict.fromkeys(self.names, Figure(math.nan, exact)), None
        self.notes.append(f"The network has no margins: {note}")
        return False

    def _from_linearisation(self) -> bool:
        """Gives False if the network is known to be unstable."""
        try:
            linear = Linearisation(self.system)
            if not linear.stable:
                return self._none(True, "its linearised loop is not stable, so small errors do not die out.")
        except Unsupported as reason:
            self.notes.append(f"The margins are simulated, because {reason}.")
            return True
        exact = Exact(linear)
        for done, name in enumerate(self.names):
            if self.progress:
                self.progress("Analysing the linearised loop", done / len(self.names))
            try:
                if name == "string_gain" and self.order is not None:
                    value, self.frequency = exact_string_gain(linear, self.order)
                else:
                    value = getattr(exact, name)()
                self.figures[name] = Figure(value, True)
            except Unsupported as reason:
                self.notes.append(f"The {name.replace('_', ' ')} is simulated, because {reason}.")
        return True

    def _from_simulations(self) -> bool:
        system = lean(self.system)
        nominal = run(system, threads=self.threads, progress=self.progress)
        judge = TrialCheck(system, nominal, self.max_error)
        if nominal.failure:
            return self._none(False, f"its own run breaks down. {nominal.failure.message}")
        if not judge.stable:
            how = f"is over {number(self.max_error)}" if self.max_error else "is still growing"
            return self._none(False, f"the RMS error of its own run, {number(judge.error)}, {how}.")
        open_ = {name: search for name, search in searches(system).items() if name not in self.figures}
        bisect(judge, list(open_.values()), self.threads, self.progress)
        for name, search in open_.items():
            value = getattr(search.stress(search.stood), "gain" if name.endswith("gain") else name)
            self.figures[name] = Figure(value, False, search.fault, open=not search.fault)
        if open_:
            self.allowed = judge.max_error
            self.notes += judge.notes()
        if self.order is not None and "string_gain" not in self.figures:
            found = simulated_string_gain(system, nominal, self.order, self.threads, self.progress)
            value, self.frequency = found or (math.nan, None)
            self.figures["string_gain"] = Figure(value, False)
            if not found:
                self.notes.append(
                    "The string gain is unknown: no response to shaking stood out from the rest."
                )
        return True
