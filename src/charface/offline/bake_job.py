"""What `bake.py` is asked to do with a recording: by the daemon, by Blender or by the page."""

from typing import Annotated, Self

from pydantic import Field

from charface.engine.recipe import Recipe
from charface.face.tuning import BodyMode
from charface.offline.options import SmoothingMode
from charface.util.documents import Document, Model
from charface.vision.config import WebcamSettings


class BakeChoices(Model, extra="ignore"):
    """What a client chooses for a bake, with a daemon or without. Times are in seconds."""

    take: str = ""  # the name that messages give it
    fps: Annotated[float, Field(ge=1, le=1000)] = 24
    smoothing: SmoothingMode = "offline"
    pre_roll: bool = False
    retune: bool = False  # use the present recipe in place of a take's own
    input_fps: Annotated[float, Field(ge=1, le=1000)] | None = None
    start: float = 0
    end: float | None = None
    sound: bool = False
    lip_sync: Document = Field(default_factory=dict)  # laid over the settings [lip_sync]
    sound_only: bool = False  # ignore a video's pictures
    body: BodyMode | None = None  # None is as recorded
    since_record: bool = False
    skeletons: bool = False  # give each performer's body as it is, on no character
    mappings: list[str] = Field(default_factory=list, max_length=64)  # their texts


class BakeJob(BakeChoices):
    """Those choices, with the settings of whoever bakes."""

    recipe: Document  # the present one, by `Recipe.to_document`
    webcam: Document  # `WebcamSettings`, for a video
    dna: str
    characters: bytes | None = None  # a msgpack list of descriptions

    @classmethod
    def of(
        cls,
        choices: BakeChoices,
        recipe: Recipe,
        webcam: WebcamSettings,
        dna: str,
        characters: bytes | bytearray | None = None,
    ) -> Self:
        """Join a client's choices and the settings."""
        fields = {name: getattr(choices, name) for name in BakeChoices.model_fields}
        fields |= {"recipe": recipe.to_document(), "webcam": webcam.model_dump(), "dna": dna}
        return cls.model_validate(fields | {"characters": characters})
