import numpy as np

from monai_retina.lesions.pictures import draw_fovea, draw_lesions
from monai_retina.reports.canvas import WHITE, YELLOW


def test_a_lesion_is_outlined_and_its_texture_is_left_alone():
    image = np.random.default_rng(0).integers(0, 200, (400, 400), np.uint8)
    mask = np.pad(np.ones((200, 200), bool), 100)
    canvas = draw_lesions(image, {YELLOW: mask}, np.ones_like(mask))
    assert (canvas.rgb[100, 100:300] == YELLOW).all()
    assert (canvas.rgb[102:298, 102:298] == image[102:298, 102:298, None]).all()
    draw_fovea(canvas, (150, 220))
    assert (canvas.rgb[220, 150] == WHITE).all()
