import copy

import numpy as np
import pytest
import torch
from monai.engines import PrepareBatchExtraInput, SupervisedTrainer
from monai.losses import DiceCELoss
from monai.transforms import Compose, RandSpatialCropd

from monai_retina.lesions.anatomy import find_landmarks
from monai_retina.lesions.features import relative_brightness
from monai_retina.lesions.simulator import simulate_eye
from monai_retina.networks.atrophy import AtrophyNet
from monai_retina.networks.atrophy_heads import combine
from monai_retina.transforms.recurring import RandRecurringd


def images(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def learns(module):
    return any(parameter.grad is not None and parameter.grad.any() for parameter in module.parameters())


def test_the_encoder_is_neither_trained_nor_saved(encoder):
    network = AtrophyNet(["ir", "af"]).eval()
    assert network(images(1, 2, 37, 50)).shape == (1, 1, 37, 50)
    assert sum(value.numel() for value in copy.deepcopy(network).state_dict().values()) < 1.5e6


def test_a_sample_has_the_same_answer_in_any_batch(encoder):
    network, batch = AtrophyNet(["ir", "af"]).eval(), images(4, 2, 32, 48)
    batch[1, 0], batch[2, 1], batch[3] = 0, 0, 0
    alone = torch.cat([network(sample[None]) for sample in batch])
    assert torch.allclose(network(batch), alone, atol=1e-4)
    assert (alone[3].sigmoid() < 0.05).all()


def test_other_modalities_have_both_models_and_no_learned_judgement(encoder):
    network = AtrophyNet(["color"], channels={"color": 3}).eval()
    network.fundus.learned.fill_(1)
    output = network.analyse(images(1, 3, 32, 32))
    assert output.heads.shape == (1, 1, 32, 32)
    assert (output.landmarks, output.appearances, network.doubts()) == (None, {}, [])


def test_heads_that_were_never_loaded_give_no_landmarks(encoder):
    assert AtrophyNet(["af"]).eval().analyse(images(1, 1, 32, 32)).landmarks is None


def test_without_the_encoder_the_small_network_answers_and_says_so(tmp_path):
    network = AtrophyNet(["af"], encoder=tmp_path)
    network(images(2, 1, 32, 32), torch.tensor([True, False])).sum().backward()
    output = network.eval().analyse(images(1, 1, 32, 32))
    assert learns(network.small)
    assert output.heads is None
    assert torch.equal(output.logits, output.small)
    assert "trained without the pretrained encoder" in network.doubts()[0]


@pytest.mark.parametrize("recurring", [False, True])
def test_a_training_sample_teaches_one_model_alone(encoder, recurring):
    network = AtrophyNet(["af"])
    network(images(2, 1, 32, 32), torch.tensor([recurring, not recurring]))[0].sum().backward()
    assert (learns(network.heads), learns(network.small)) == (recurring, not recurring)


def test_monais_trainer_and_loss_train_both_models(encoder):
    network, image = AtrophyNet(["af"]), images(2, 1, 32, 32)
    batch = {"image": image, "label": (image > 0).float(), "recurring": torch.tensor([True, False])}
    optimizer, loss = torch.optim.SGD(network.parameters(), 0.1), DiceCELoss(sigmoid=True)
    prepare = PrepareBatchExtraInput("recurring")
    SupervisedTrainer("cpu", 1, [batch], network, optimizer, loss, prepare_batch=prepare, epoch_length=1).run()
    assert learns(network.small)
    assert learns(network.heads)


def test_the_heads_prevail_where_both_models_are_sure():
    yes, weak_yes, no = torch.tensor([10.0, 1.0, -20.0])
    assert combine(no, yes) > 0
    assert combine(yes, no) < 0
    assert combine(no, weak_yes) < 0


def test_recurring_views_are_few_and_the_same_for_any_seed():
    def corners(seed):
        transform = RandRecurringd(Compose([RandSpatialCropd("image", (4, 4))]), prob=0.5, views=3)
        transform.set_random_state(seed)
        samples = [transform({"image": np.arange(1e4).reshape(1, 100, 100)}) for _ in range(80)]
        return [{int(each["image"][0, 0, 0]) for each in samples if each["recurring"] == kind} for kind in (1, 0)]

    (fixed, fresh), (fixed_again, fresh_again) = corners(0), corners(1)
    assert fixed == fixed_again
    assert len(fixed) == 3
    assert len(fresh ^ fresh_again) > 40


def test_the_shipped_weights_read_a_simulated_eye(encoder, repository):
    models = repository / "bundles" / "lesion_network" / "models"
    network = AtrophyNet(["ir", "af"]).eval()
    network.load_state_dict(torch.load(models / "model.pt"))
    eye = simulate_eye(np.random.default_rng(2), size=384, kind="geographic", looks=["choroidal"])
    visit = eye.visit(aligned=True, centre_mm=(1.2, -0.5))
    af = relative_brightness(visit.af / np.float32(255), visit.af > 0)
    with torch.inference_mode():
        output = network.analyse(torch.from_numpy(np.stack([0 * af, af]))[None])
    for logits in (output.logits, output.small, output.heads):
        mask = logits[0, 0].numpy() > 0
        assert 2 * (mask & visit.mask).sum() / (mask.sum() + visit.mask.sum()) > 0.85
    found = find_landmarks(output.landmarks[0].numpy(), visit.af > 0, visit.um_per_px)
    assert found.fovea == pytest.approx(visit.fovea, abs=400 / visit.um_per_px)
    assert found.disc == pytest.approx(visit.disc, abs=400 / visit.um_per_px)
    assert output.appearances["af"][0].argmax() == 1
