import json
import re
import shutil
import sysconfig
import zipfile

import monai.bundle
import pytest
import torch

from monai_retina.shipped import PACKAGE


def test_an_export_runs_and_fine_tunes_where_the_package_is_not_installed(
    cli, python, trained, cone_manifest, tmp_path
):
    assert cli("evaluate", trained, cone_manifest, "--allow-seen", "--out", tmp_path / "before").status == 0
    assert cli("export", trained, "--out", tmp_path / "zoo", "--scores", tmp_path / "before/scores.csv").status == 0
    shutil.unpack_archive(tmp_path / "zoo.zip", tmp_path / "colleague")
    bundle = tmp_path / "colleague/zoo"
    assert "12 images of 4 subjects. The images are simulated." in (bundle / "docs/README.md").read_text("utf-8")
    for source in PACKAGE.rglob("*.py"):
        assert (bundle / "monai_retina" / source.relative_to(PACKAGE)).read_bytes() == source.read_bytes()

    # Without the site module, the libraries are on the path but the editable install's pointer is never read.
    start = f"import sys, runpy; sys.path.append({sysconfig.get_path('purelib')!r}); "
    assert python("-S", "-c", start + "import monai_retina", cwd=tmp_path).returncode == 1
    run = [
        "-S",
        "-c",
        start + "runpy.run_module('monai.bundle', run_name='__main__')",
        "run",
        "--manifest",
        cone_manifest,
    ]
    predicted = python(*run, "--config_file", bundle / "configs/inference.json", cwd=tmp_path)
    assert predicted.returncode == 0, predicted.stderr
    assert (tmp_path / "out/summary.csv").read_text() == (tmp_path / "before/summary.csv").read_text()
    *_, fine_tune = re.findall(
        r"^python -m monai.bundle run (.*)", (bundle / "docs/README.md").read_text("utf-8"), re.M
    )
    tuned = python(*run, *fine_tune.replace("--manifest manifest.csv", "").split(), cwd=bundle)
    assert tuned.returncode == 0, tuned.stderr
    assert "Fine-tuned from" in (bundle / "mine/docs/README.md").read_text("utf-8")


def test_exporting_again_keeps_a_persons_notes_and_does_not_publish_them(cli, trained, tmp_path):
    command = ["export", trained, "--out", tmp_path / "zoo", "--overwrite"]
    assert cli(*command).status == 0
    for name in ("notes.md", "README.md"):
        (tmp_path / "zoo/docs" / name).write_text("mine")
    said = cli(*command).out
    assert "docs/notes.md" in said and "docs/README.md" in said and "zoo.zip" not in said.splitlines()[0]
    assert [(tmp_path / "zoo" / name).read_text() for name in ("docs/notes.md", "kept/1/docs/README.md")] == [
        "mine"
    ] * 2
    with zipfile.ZipFile(tmp_path / "zoo.zip") as archive:
        assert "zoo/docs/notes.md" not in archive.namelist()


def test_an_export_holds_nothing_of_the_data_or_the_machine(cli, trained, cone_manifest, tmp_path):
    assert cli("export", trained, "--out", tmp_path / "zoo").status == 0
    with zipfile.ZipFile(tmp_path / "zoo.zip") as archive:
        assert not [name for name in archive.namelist() if name.endswith((".csv", ".png", ".tif", ".jpg", ".pyc"))]
        content = b"".join(archive.read(name) for name in archive.namelist())
    for private in ("sim01", str(cone_manifest.parent), str(trained), str(PACKAGE)):
        assert private.encode() not in content
    assert "monai_retina authors" not in (tmp_path / "zoo/configs/metadata.json").read_text()
    assert "already exists" in cli("export", trained, "--out", tmp_path / "zoo").err


@pytest.mark.parametrize("name", ["cone_detection", "lesion_forest"])
def test_an_exports_page_names_only_what_the_export_holds(cli, tmp_path, name):
    assert cli("export", name, "--out", tmp_path / "zoo").status == 0
    page = (tmp_path / "zoo/docs/README.md").read_text("utf-8")
    configs = re.findall(r"--config_file (\S+)", page)
    assert configs and all((tmp_path / "zoo" / path).is_file() for path in configs)
    assert not re.search(r"^(\$ )?monai-retina |\]\(\.\./", page, re.M)


def test_a_local_path_in_a_config_stops_an_export(cli, trained, tmp_path):
    bundle = shutil.copytree(trained, tmp_path / "mine")
    path = bundle / "configs/train.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"method": "/home/ann/study/logs"}))
    assert "/home/ann/study/logs" in cli("export", bundle, "--out", tmp_path / "zoo").err
    assert not (tmp_path / "zoo.zip").exists()


@pytest.mark.parametrize("name", ["cone_detection", "lesion_network", "lesion_forest", "trained"])
def test_metadata_follows_the_schema(cli, real_data, request, tmp_path, name):
    cli("export", request.getfixturevalue(name) if name == "trained" else name, "--out", tmp_path / "zoo")
    schema = shutil.copy(real_data / "meta_schema_20240725.json", tmp_path)
    metadata = tmp_path / "zoo/configs/metadata.json"
    monai.bundle.verify_metadata(meta_file=str(metadata), filepath=schema)
    assert json.loads(metadata.read_text())["version"] in (tmp_path / "zoo/CHANGELOG.md").read_text()


@pytest.mark.parametrize("name", ["cone_detection", "lesion_network"])
def test_networks_pass_monais_own_checks(cli, tmp_path, name, request):
    if name == "lesion_network":
        request.getfixturevalue("encoder")
    root = tmp_path / name
    assert cli("export", name, "--out", root).status == 0
    files = {"config_file": str(root / "configs/inference.json"), "meta_file": str(root / "configs/metadata.json")}
    monai.bundle.verify_net_in_out(net_id="network_def", any=50, bundle_root=str(root), **files)
    network, stored = monai.bundle.load(name, bundle_dir=tmp_path), torch.load(root / "models/model.pt")
    torch.testing.assert_close(network.state_dict(), stored, check_dtype=False, check_stride=False)
    monai.bundle.ckpt_export(bundle_root=str(root), **files)
    image = torch.randn(2, 2, 45, 70)
    image[0, 0] = 0
    torch.testing.assert_close(
        torch.jit.load(root / "models/model.ts")(image), network.eval()(image), atol=1e-3, rtol=0
    )
