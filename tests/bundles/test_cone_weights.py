"""The shipped cone weights keep the cheaper of the figures on their page."""

import cv2
import numpy as np
import pytest

from monai_retina.api import ConeDetector
from monai_retina.cones.coverage import inside
from monai_retina.cones.matching import match_cones
from monai_retina.cones.simulator import KINDS, simulate_pair, to_bytes
from monai_retina.cones.simulator.textures import smooth_noise, unit
from monai_retina.cones.task import Cones
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest

BOTH = ("confocal", "split")


@pytest.fixture(scope="module")
def detect():
    return ConeDetector()


def acquisitions(manifest):
    return [load_acquisition(row) for row in read_manifest(manifest)]


def dice(marks, cones, shape, **options):
    return match_cones(marks, cones, shape, **options).scores()["dice"]


def noise(shape, blur_px, rng):
    return to_bytes(0.5 + 0.11 * unit(smooth_noise(shape, blur_px, rng)))


def duke_dice(real_data, modality, find):
    """Mean Dice of `find(image, um_per_px)`, which gives points in the image's pixels."""
    scores = []
    for each in acquisitions(real_data / "duke" / f"{modality}_test.csv"):
        cones = find(each.images[modality], each.um_per_px)
        scores.append(dice(Cones().read_label(each).value, cones, each.shape, um_per_px=each.um_per_px))
    return np.mean(scores)


def simulated_dice(detect, kind, modalities):
    rng = np.random.default_rng(0)
    pairs = [simulate_pair(KINDS[kind], (200, 200), rng) for _ in range(12)]
    found = [detect(**{name: pair.images[name] for name in modalities}) for pair in pairs]
    return np.mean([dice(p.cones, cones, (200, 200), um_per_px=0.5) for p, cones in zip(pairs, found, strict=True)])


@pytest.fixture(scope="module")
def plain(detect, real_data):
    return {
        name: duke_dice(real_data, name, lambda image, um, n=name: detect(um_per_px=um, **{n: image})) for name in BOTH
    }


def test_duke(plain):
    assert plain["split"] >= 0.970
    assert plain["confocal"] >= 0.993


@pytest.mark.parametrize("view", ["mirrored", "turned", "inverted"])
def test_either_polarity_and_either_axis(detect, real_data, plain, view):
    def find(image, um):
        last = image.shape[1] - 1
        x, y, _ = detect(
            split={"mirrored": np.fliplr(image), "turned": np.rot90(image), "inverted": 1 - image}[view], um_per_px=um
        ).T
        return np.column_stack({"mirrored": (last - x, y), "turned": (last - y, x), "inverted": (x, y)}[view])

    assert duke_dice(real_data, "split", find) == pytest.approx(plain["split"], abs=0.005)


@pytest.mark.parametrize("zoom", [0.6, 2])
def test_other_scales(detect, real_data, plain, zoom):
    def find(image, um):
        return (detect(split=cv2.resize(image, None, fx=zoom, fy=zoom), um_per_px=um / zoom) + 0.5) / zoom - 0.5

    assert duke_dice(real_data, "split", find) == pytest.approx(plain["split"], abs=0.01)


@pytest.mark.parametrize(("real", "other"), [BOTH, BOTH[::-1]])
def test_a_partner_of_noise_does_no_harm(detect, real_data, plain, real, other):
    rng = np.random.default_rng(0)

    def find(image, um):
        return detect(um_per_px=um, **{real: image, other: noise(image.shape, rng.uniform(0.1, 4), rng)})

    assert duke_dice(real_data, real, find) == pytest.approx(plain[real], abs=0.005)


def test_fusion_follows_whichever_penn_image_shows_the_mosaic(detect, real_data):
    pair = acquisitions(real_data / "penn" / "pairs.csv")[0]
    fused = detect(**pair.images)
    confocal, split = (detect(**{name: pair.images[name]}) for name in BOTH)
    clear, dark = np.zeros((2, *pair.shape), bool)
    clear[200:600, 330:700] = dark[190:370, 200:290] = True
    assert dice(confocal, fused, pair.shape, region=clear) >= 0.95
    assert inside(fused, dark).sum() > 190
    assert dice(split, fused, pair.shape, region=dark) >= 0.95


@pytest.mark.parametrize("modalities", [BOTH[:1], BOTH[1:], BOTH], ids="+".join)
def test_noise_and_flat_images_hold_no_cones(detect, modalities):
    rng = np.random.default_rng(0)
    for blur_px in (0.1, 0.7, 1, 1.5, 2, 2.5, 3, 4, 6, 10, 20):
        assert len(detect(**{name: noise((200, 200), blur_px, rng) for name in modalities})) <= 5
    assert len(detect(**{name: np.full((200, 200), 90, np.uint8) for name in modalities})) == 0


def test_a_black_margin_and_tiles_change_nothing():
    detect = ConeDetector(precision="float32")
    images = simulate_pair(KINDS["healthy"], (300, 420), np.random.default_rng(0)).images
    cones = detect(**images)
    framed = detect(**{name: np.pad(image, ((51, 9), (130, 77))) for name, image in images.items()})
    assert len(cones) > 200
    np.testing.assert_allclose(framed - (130, 51, 0), cones, atol=1e-3)
    np.testing.assert_allclose(ConeDetector(precision="float32", tile_px=128)(**images), cones, atol=1e-2)


@pytest.mark.parametrize(
    ("kind", "modalities", "least"),
    [("foveal", ("confocal",), 0.98), ("sparse", ("split",), 0.85), ("complementary", BOTH, 0.97)],
)
def test_simulated_mosaics_from_the_fovea_to_sparse_disease(detect, kind, modalities, least):
    assert simulated_dice(detect, kind, modalities) >= least


def test_bright_rods_do_not_mislead_fusion(detect):
    fused, split = (simulated_dice(detect, "faint_achromatopsia", names) for names in (BOTH, ("split",)))
    assert fused >= split - 0.01
