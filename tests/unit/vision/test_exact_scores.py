"""Live, the score network rests. A take gives its scores all the same."""

import numpy as np
import pytest

from charface.engine.events import Retune
from charface.vision.estimators.live import LiveEstimator
from charface.vision.landmarks import Landmarks
from charface.vision.messages import WorkerCommand
from charface.vision.video import Video
from tests.support import data
from tests.support.performing import write_take
from tests.support.webcam_faces import OWNER, convert, profile_of, recipe_with, sent_live

pytestmark = pytest.mark.usefixtures("tracked_once")


@pytest.fixture
def takes(tmp_path):
    """The same frames, shot with the tracker's scores and without."""
    recipe, packets = recipe_with("auto"), list(Video(data(OWNER)).track())
    bare = [p._replace(data=Landmarks.unpack(p.data)._replace(scores=b"").pack()) for p in packets]
    return [
        write_take(tmp_path / name, [Retune(packets[0].time, recipe), *sent_live(each, recipe)])
        for name, each in (("with.mcap", packets), ("without.mcap", bare))
    ]


@pytest.mark.parametrize("flags", [(), ("--face", "learned"), ("--face", "scores")])
def test_a_take_without_scores_gives_what_one_with_them_does(takes, flags, tmp_path):
    (wanted, _), (found, said) = (convert(take, tmp_path, *flags) for take in takes)
    np.testing.assert_allclose(found, wanted, atol=1e-3)
    assert said == ""


def test_without_the_model_its_scores_are_close_and_it_says_so(takes, tmp_path, monkeypatch):
    monkeypatch.delenv("CHARFACE_MODEL")
    (wanted, _), (found, said) = (convert(take, tmp_path, "--face", "scores") for take in takes)
    assert 0 < abs(found - wanted).mean() < 0.02
    assert "approximate scores" in said


def test_the_score_network_runs_for_whoever_reads_it():
    def reads_scores(recipe):
        estimator = LiveEstimator("", lambda *_: None)
        assert estimator.reads_scores("Webcam")  # until it knows
        estimator.configure(WorkerCommand(recipe=recipe.to_document()))
        assert estimator.configured.wait(60)
        return estimator.reads_scores("Webcam")

    assert not reads_scores(recipe_with("auto"))
    assert reads_scores(recipe_with("scores"))
    assert reads_scores(recipe_with("auto", profile_of(OWNER, "scores")))
