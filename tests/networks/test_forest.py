import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier

from monai_retina.engines import ForestTrainer
from monai_retina.errors import InputError
from monai_retina.networks import Forest

IMAGE = torch.randint(0, 256, (1, 3, 40, 50), generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def classifier():
    rng = np.random.default_rng(0)
    samples = rng.integers(0, 256, (600, 3))
    return RandomForestClassifier(25, random_state=0).fit(samples, samples[:, 0] + rng.normal(0, 60, 600) > 128)


@pytest.fixture
def state(classifier):
    forest = Forest(["af"])
    forest.adopt(classifier)
    return forest.state_dict()


def test_a_stored_forest_votes_exactly_as_scikit_learn(classifier, state, tmp_path):
    torch.save(state, tmp_path / "model.pt")
    forest = Forest(["af"])
    forest.load_state_dict(torch.load(tmp_path / "model.pt", weights_only=True))
    assert np.array_equal(forest(IMAGE).flatten() > 0, classifier.predict(IMAGE[0].flatten(1).T.numpy()))
    assert (forest(-1 - IMAGE) < 0).all()


@pytest.mark.parametrize(
    ("name", "value"),
    [("left", 0), ("left", -2), ("right", -1), ("right", 10**6), ("feature", 3), ("feature", -1), ("sizes", 1)],
)
def test_a_damaged_forest_is_refused(state, name, value):
    state[name][0] = value
    with pytest.raises(InputError, match="damaged"):
        Forest(["af"]).load_state_dict(state)


def test_other_modalities_other_features_and_no_training_are_refused(state):
    forest = Forest(["af"])
    with pytest.raises(InputError, match="untrained"):
        forest(IMAGE)
    forest.load_state_dict(state)
    with pytest.raises(InputError, match="3 features"):
        forest(IMAGE[:, :2])
    with pytest.raises(InputError, match="learned from af, so it cannot read ir"):
        Forest(["ir"]).load_state_dict(state)


def case(lesion_rows):
    """Each pixel's one feature is its row. Rows from 70 are unlabelled."""
    rows = np.indices((100, 10))[:1]
    return {"image": rows, "label": rows < lesion_rows, "mask": rows < 70}


def test_sampling_takes_a_tenth_of_the_lesion_and_as_much_else_from_every_eye():
    samples, classes = ForestTrainer(Forest(["af"]), [case(30), case(0)]).sample()
    assert (classes.sum(), (~classes).sum()) == (30, 30)
    assert samples[classes].max() < 30
    assert samples[~classes].min() < 30 <= samples[~classes].max() < 70


def test_training_without_any_lesion_is_refused():
    with pytest.raises(InputError, match="both lesion and healthy"):
        ForestTrainer(Forest(["af"]), [case(0)]).run()
