"""Which settings a recording is processed with."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from charface.documents import Document
from charface.engine.events import Event, Retune
from charface.engine.recipe import Recipe
from charface.face.profile import Profile
from charface.rig import Rig
from charface.targets.metahuman import fit_mapping


@dataclass(frozen=True)
class Overrides:
    present: Recipe | None = None  # for a recording that has none; None means the defaults
    replace: bool = False  # use `present` in place of a take's own, too
    changes: Document = field(default_factory=dict)  # laid over whichever is used
    profile: Profile | None = None  # likewise, for every performer
    rig: Rig | None = None  # its mapping is fitted to this
    dna: str = ""  # the solver's head, if there is no `rig`; else the demo head
    solve: bool | None = None  # whether to solve anew, or not at all; None is as recorded

    def over(self, recipe: Recipe) -> Recipe:
        chosen = self.present if self.replace and self.present else recipe
        if self.rig:
            fitted = fit_mapping(chosen.mapping, self.rig).mapping
            chosen = Recipe(chosen.tuning, fitted, chosen.profiles.values(), chosen.profile)
        solve = {} if self.solve is None else {"solve": {"enabled": self.solve}}
        return chosen.changed(self.changes | solve, self.profile)

    def applied(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            yield (
                Retune(event.time, self.over(event.recipe)) if isinstance(event, Retune) else event
            )
