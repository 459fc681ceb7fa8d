"""The requests about characters: make a plan for one, and map finished ARKit weights for one."""

import functools
from dataclasses import dataclass
from typing import Annotated

import msgpack
import numpy as np
from pydantic import Field

from charface.daemon.rpc import Arguments, DeferredReply, in_background
from charface.daemon.uploads import Uploads
from charface.errors import CharfaceError
from charface.face.channels import POSE, WEIGHTS
from charface.face.derived import poses_of
from charface.face.tuning import Tuning
from charface.outputs.characters import Characters
from charface.ports import clock
from charface.targets.description import Description
from charface.targets.mapping import parse_mapping
from charface.targets.plan import Plan, PlanEvaluator, make_plan
from charface.targets.target import Target
from charface.util.documents import Document, validate
from charface.wire.ops import MapReply


class CharacterArguments(Arguments):
    """The request `character`: a description, and the performers to stream by its plan."""

    character: Document
    performers: Annotated[
        list[Annotated[str, Field(max_length=300)]], Field(max_length=64, default_factory=list)
    ]


class MapArguments(Arguments):
    """The request `map`: an upload of ARKit weights, and a mapping's text."""

    upload: str
    mapping: str


@dataclass(frozen=True)
class CharacterHandlers:
    """Answers `character` and `map`, away from the capture loop."""

    characters: Characters
    uploads: Uploads

    def character(self, given: CharacterArguments, now: int) -> DeferredReply[Plan]:
        """Reply with the character's plan, and start or renew its stream."""

        def stream(evaluator: PlanEvaluator) -> Plan:
            for performer in given.performers:
                self.characters.renew(performer, evaluator, clock())
            return evaluator.plan

        return DeferredReply(in_background(lambda: _plan(_packed(given.character))), stream)

    def map(self, given: MapArguments, now: int) -> DeferredReply[MapReply]:
        """Reply with the mapping's controls for each uploaded row of weights."""
        content = self.uploads.take(given.upload)
        return DeferredReply(in_background(lambda: MapReply(table=_mapped(content, given.mapping))))


def _packed(description: Document) -> bytes:
    try:
        packed: bytes = msgpack.packb(description)
    except (TypeError, ValueError):
        raise CharfaceError("A character is described by text, numbers, lists and maps") from None
    return packed


@functools.lru_cache(64)  # a client asks again every few seconds
def _plan(description: bytes) -> PlanEvaluator:
    return make_plan(validate(Description, msgpack.unpackb(description), "Character"))


def _mapped(content: bytearray, mapping: str) -> bytes:
    """Rows of ARKit's weights are finished already, so no setting applies to them."""
    if not content or len(content) % (4 * len(WEIGHTS)):
        raise CharfaceError(f"The upload must be rows of {len(WEIGHTS)} float32")
    weights = np.nan_to_num(np.frombuffer(content, "<f4")).clip(0, 1).reshape(-1, len(WEIGHTS))
    poses = poses_of(weights, [1.0] * len(POSE))
    return Target(parse_mapping(mapping, "The mapping"), Tuning()).map(poses).tobytes()
