import numpy as np

from monai_retina.files.images import write_image
from monai_retina.lesions.simulator import simulate_eye


def test_retina_outside_the_graded_image_is_not_scored_as_healthy(cli, read_csv, tmp_path):
    visit = simulate_eye(np.random.default_rng(3), size=512, kind="geographic").visit(aligned=True)
    truth = np.zeros((512, 512), bool)
    truth[200:260, 200:260] = truth[20:60, 200:260] = True
    narrow = np.s_[90:430, 90:430]
    images = {"ir": visit.ir, "af": visit.af[narrow], "label": truth[narrow], "perfect/eye_mask": truth}
    for name, image in images.items():
        write_image(tmp_path / f"{name}.png", image)
    (tmp_path / "manifest.csv").write_text("id,ir,af,label,label_on\neye,ir.png,af.png,label.png,af\n")
    assert cli("compare", tmp_path / "manifest.csv", tmp_path / "perfect", "--out", tmp_path / "out").status == 0
    assert float(read_csv(tmp_path / "out/scores.csv")[0]["dice"]) > 0.97
