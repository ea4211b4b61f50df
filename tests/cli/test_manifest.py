import datetime

import pytest

from monai_retina.cli import manifest, simulate_cones, simulate_lesions
from monai_retina.errors import InputError
from monai_retina.files.manifest import read_manifest
from monai_retina.files.tables import read_table


@pytest.fixture
def pair(tmp_path):
    """Run the command on files with these names. Return the rows, and the reason for each file left over."""

    def run(*names, contents=None, **options):
        for name, text in (dict.fromkeys(names, "") | (contents or {})).items():
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "data" / name).write_text(text, encoding="utf-8")
        assert manifest.run(tmp_path / "data", tmp_path / "out", **options) == 0
        left_over = read_table(tmp_path / "out" / "unpaired.csv").records()
        return read_manifest(tmp_path / "out" / "manifest.csv"), {one["file"]: one["reason"] for one in left_over}

    return run


def files(row):
    return (*row.images.items(), row.label, row.subject)


@pytest.mark.parametrize(
    "names",
    [
        ("P7_OS_2021-03-04_IR.tif", "P7_OS_2021-03-04_FAF.png", "P7_OS_2021-03-04_FAF_mask.png"),
        ("P7/OS/20210304/ir.png", "P7/OS/20210304/af.png", "P7/OS/20210304/label af.png"),
        ("IR/P7 OS 2021.03.04.png", "BAF/P7 OS 2021.03.04.png", "BAF masks/P7 OS 2021.03.04.nii.gz"),
    ],
)
def test_usual_fundus_names(pair, tmp_path, names):
    (row,), left_over = pair(*names)
    assert [*row.images.values(), row.label] == [tmp_path / "data" / name for name in names]
    assert (row.subject, row.eye, row.date, row.label_on) == ("P7", "OS", datetime.date(2021, 3, 4), "af")
    assert not left_over


def test_what_cannot_be_paired_is_reported(pair, capsys):
    rows, left_over = pair(
        *("AF_1234_confocal_roi1.tif", "AF_1234_split_det_roi1.tif", "AF_1234_confocal_roi1_coords.csv"),
        *("AF_1234_confocal_roi1_roi.png", "AF_1234_avg_roi1.tif", "._AF_1234_confocal_roi1.tif"),
        *("b_split.tif", "b_cones.csv", "b_coords.csv", "c_coords.csv", "d.png", "e_ir.png", "e_ir.tif"),
    )
    assert [(list(row.images), row.subject, bool(row.label), bool(row.roi)) for row in rows] == [
        (["confocal", "split"], "AF_1234", True, True),
        (["split"], "", False, False),
    ]
    assert left_over == {
        "AF_1234_avg_roi1.tif": "a dark-field image",
        **dict.fromkeys(["b_cones.csv", "b_coords.csv"], "several files could be the same row's `label`"),
        "c_coords.csv": "no image matches its name",
        "d.png": "no single modality is in its name",
        **dict.fromkeys(["e_ir.png", "e_ir.tif"], "several files could be the same row's `ir`"),
    }
    assert "Could not pair 7 files" in capsys.readouterr().out


def test_each_image_takes_its_own_subjects_scale_from_the_nearest_file(pair):
    scales = {"Confocal/scale_info.csv": "JC_1005,0.4\n", "Split/scale_info.csv": "JC_1005,0.5\n"}
    rows, _ = pair("Confocal/JC_1005_a.tif", "Confocal/JC_10050_a.tif", "Split/JC_1005_b.tif", contents=scales)
    assert {row.id: row.um_per_px for row in rows} == {"JC_1005_a": 0.4, "JC_10050_a": None, "JC_1005_b": 0.5}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("LUT.csv", "JC_1005_OD,24,582\nJC_1005_OS,24,727.5\n"),
        ("scales.csv", "subject,eye,um_per_px\nJC_1005,OD,0.5\nJC_1005,left,0.4\nJC_1006,OD,\n"),
        ("scale.csv", "JC_1005;R;0,5\nJC_1005;L;0,4\n"),
        ("biometry.csv", "Patient,Eye,Axial length,ppd\nJC_1005,OD,24,582\nJC_1005,OS,24,727.5\n"),
    ],
)
def test_each_eye_takes_its_own_scale(pair, name, text):
    rows, left_over = pair("JC_1005_OD_split.tif", "x_JC_1005_OS_split.tif", "JC_1005_split.tif", contents={name: text})
    assert {row.eye: row.um_per_px for row in rows} == {"OD": 0.5, "OS": 0.4, "": None}
    assert not left_over


def test_a_short_number_within_a_name_is_not_a_subject(pair):
    rows, _ = pair("1_v_2_af.png", "3_v_2_af.png", contents={"scales.csv": "1,11\n2,12\n"})
    assert [row.um_per_px for row in rows] == [11, None]


def test_a_typed_scale_fills_the_rows_that_no_table_covers(pair):
    with pytest.raises(InputError, match=r"--um-per-px.*write 11\.5"):
        pair("P1_af.png", um_per_px=0.0115)
    rows, _ = pair("P2_af.png", contents={"scales.csv": "P2,5.7\n"}, um_per_px=11.5)
    assert [row.um_per_px for row in rows] == [11.5, 5.7]


def test_metricks_folder_of_coordinates_alone(pair):
    tables = {"LUT.csv": "JC_1005,24,582\n", "JC_1005_a_coords.csv": "1,1\n9,2\n4,8\n", "notes.txt": "to do"}
    (row,), left_over = pair(contents=tables)
    assert (row.id, row.images, row.um_per_px, list(left_over)) == ("JC_1005_a_coords", {}, 0.5, ["notes.txt"])


def test_a_position_is_not_a_subject(pair):
    rows, _ = pair("a-P0-ir.png", "b-P1-2-ir.png", "ir_P7.png", "sub-03-P0-ir.png")
    assert [row.subject for row in rows] == ["", "", "P7", "sub-03"]


def test_an_nnunet_folder(pair):
    channels = {"dataset.json": '{"channel_names": {"0": "IR", "1": "FAF"}}'}
    names = ("imagesTr/ga_01_0000.png", "imagesTr/ga_01_0001.png", "labelsTr/ga_01.png", "imagesTs/ga_01_0000.png")
    rows, left_over = pair(*names, contents=channels, modality="af")
    assert [(list(row.images), bool(row.label)) for row in rows] == [(["ir", "af"], True), (["ir"], False)]
    assert not left_over


def test_a_mask_that_does_not_name_its_image_is_left_for_the_user(pair, tmp_path, capsys):
    pair("a_ir.png", "a_af.png", "a_mask.png")
    assert read_table(tmp_path / "out" / "manifest.csv").records()[0]["label_on"] == ""
    assert "1 row without `label_on`" in capsys.readouterr().out


def test_names_without_a_modality_need_the_option(pair):
    with pytest.raises(InputError, match="--modality"):
        pair("image1.png", "label1.png")
    (row,), _ = pair(modality="color")
    assert (row.images["color"].name, row.label.name) == ("image1.png", "label1.png")
    with pytest.raises(InputError, match="--overwrite"):
        pair(modality="color")


@pytest.mark.parametrize("simulate", [simulate_cones.run, simulate_lesions.run])
def test_the_simulators_output(pair, tmp_path, simulate):
    simulate(tmp_path / "data", subjects=2, size=64)
    rows, left_over = pair()
    originals = read_manifest(tmp_path / "data" / "manifest.csv")
    assert [(files(row), row.label_on) for row in rows] == [(files(row), row.label_on) for row in originals]
    assert not left_over


@pytest.mark.parametrize(
    ("name", "manifests"), [("duke", ["train", "split_test", "confocal_test"]), ("penn", ["pairs"])]
)
def test_real_folders_as_they_lie(real_data, tmp_path, name, manifests):
    folder = real_data.resolve() / name
    manifest.run(folder, tmp_path)
    found = {(files(row), row.um_per_px) for row in read_manifest(tmp_path / "manifest.csv")}
    assert found == {(files(row), row.um_per_px) for one in manifests for row in read_manifest(folder / f"{one}.csv")}
