import pytest
import torch

from monai_retina.errors import InputError
from monai_retina.inferers import PixelPatchInferer, TiledInferer
from monai_retina.networks import LateFusionNet, PatchNet, load_weights, starting_network
from monai_retina.networks.weights import fresh_layers, fusion_shares
from monai_retina.optimizers import ConvMuon

CPU = torch.device("cpu")


@pytest.fixture
def network():
    torch.manual_seed(0)
    return LateFusionNet(["ir", "af"], (8, 8, 16)).eval()


@pytest.fixture
def weights(network, tmp_path):
    torch.save(network.state_dict(), tmp_path / "model.pt")
    return tmp_path / "model.pt"


def test_a_missing_modality_is_not_computed_and_equals_the_single_branch(network, weights):
    image = torch.randn(1, 2, 37, 50)
    image[:, 0] = 0
    network.branches["ir"].register_forward_hook(lambda *_: pytest.fail("the IR branch ran"))
    alone = load_weights(LateFusionNet(["af"], (8, 8, 16)), weights, CPU)
    torch.testing.assert_close(network(image), alone(image[:, 1:]))


def test_samples_of_a_mixed_batch_do_not_affect_each_other(network):
    batch = torch.randn(4, 2, 24, 40)
    batch[0, 0] = batch[1, 1] = batch[2] = 0
    torch.testing.assert_close(network(batch), torch.cat([network(sample[None]) for sample in batch]))
    assert network(batch)[2].sigmoid().max() < 1e-6


@pytest.mark.parametrize("widths", [(8, 8), (8, 8, 16), (8, 8, 8, 8)])
def test_tiles_give_the_whole_image(widths):
    network, image = LateFusionNet(["a", "b"], widths, out_channels=2), torch.randn(1, 2, 301, 419)
    torch.testing.assert_close(
        TiledInferer(100, precision="float32")(image, network), network(image), atol=1e-5, rtol=0
    )


def test_the_optimiser_fits_a_threshold(network):
    image = torch.randn(4, 2, 16, 16)
    optimizer = ConvMuon(network.parameters(), lr=0.02)
    for _ in range(60):
        optimizer.zero_grad()
        loss = torch.nn.BCEWithLogitsLoss()(network(image), (image[:, :1] > 0).float())
        loss.backward()
        optimizer.step()
    assert loss < 0.1


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (LateFusionNet(["ir", "af"], (8, 16, 16)), "do not fit the network"),
        (LateFusionNet(["ir", "af"], (8, 8)), "do not fit the network"),
        (LateFusionNet(["color"], (8, 8, 16)), "no weights for color"),
    ],
)
def test_weights_that_do_not_fit_are_refused(weights, other, message):
    with pytest.raises(InputError, match=message):
        load_weights(other, weights, CPU)


def test_truncated_weights_are_refused(network, weights):
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_weights(network, weights, CPU)


def test_fine_tuning_maps_branches_by_name_and_lists_fresh_layers(network, weights):
    new = LateFusionNet(["color", "ir"], (8, 8, 16), channels={"color": 3})
    starting_network(new, CPU, weights, fine_tune=True, branch_sources={"color": "af"})
    assert fresh_layers(new, weights, {"color": "af"}) == ["branches.color.stem"]
    assert torch.equal(new.branches["color"].fusion.weight, network.branches["af"].fusion.weight)
    assert torch.equal(new.branches["ir"].stem.weight, network.branches["ir"].stem.weight)


def test_each_of_several_classes_starts_as_the_stored_one(network, weights):
    new = starting_network(LateFusionNet(["ir", "af"], (8, 8, 16), out_channels=3), CPU, weights, fine_tune=True)
    image = torch.randn(1, 2, 24, 40)
    torch.testing.assert_close(new(image), network(image).expand(1, 3, 24, 40))


def test_fusion_shares_follow_the_weights():
    network = PatchNet(["confocal", "split"])
    network.fusion.weight.data[:, :64], network.fusion.weight.data[:, 64:] = 1, -3
    assert fusion_shares(network) == {"confocal": 0.25, "split": 0.75}


def test_the_patch_map_holds_each_pixels_own_patch():
    network, image = PatchNet(["split"]).eval(), torch.randn(1, 1, 35, 38)
    with torch.no_grad():
        logits = PixelPatchInferer(precision="float32")(image, network)
        torch.testing.assert_close(logits[0, 0, 17, 20], network(image[:, :, 1:34, 4:37]).squeeze())
