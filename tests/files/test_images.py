import struct
import zlib
from unittest.mock import Mock

import cv2
import nibabel
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from monai_retina.errors import InputError
from monai_retina.files import formats
from monai_retina.files.images import image_hash, read_image, read_mask, to_unit_range, write_image

GREY = np.random.default_rng(0).integers(0, 256, (30, 50), dtype=np.uint8)
MASK = np.zeros((30, 50), np.uint8)
MASK[5:12, 20:45] = 1


def rgb(grey):
    return np.dstack([grey] * 3)


def deep(grey):
    return grey.astype(np.uint16) * 257


def pillow(path, values):
    Image.fromarray(values).save(path)


def palette(path, indices, colours, **options):
    image = Image.frombytes("P", indices.shape[::-1], indices.tobytes())
    image.putpalette(np.ravel(colours).tolist())
    image.save(path, **options)


def nifti(path, values):
    nibabel.Nifti1Image(values.T, np.eye(4)).to_filename(path)


INVERTING = rgb(np.arange(255, -1, -1))
IMAGE_WRITERS = {
    "grey.png": write_image,
    "grey.bmp": pillow,
    "é, #1.TIF": write_image,
    "rgb.png": lambda path, grey: pillow(path, rgb(grey)),
    "rgba.png": lambda path, grey: pillow(path, np.dstack([rgb(grey), np.full_like(grey, 255)])),
    "deep.png": lambda path, grey: write_image(path, deep(grey)),
    "deep_rgb.png": lambda path, grey: write_image(path, rgb(deep(grey))),
    "deep_rgb.tif": lambda path, grey: tifffile.imwrite(path, rgb(deep(grey)), photometric="rgb", compression="lzw"),
    "planar.tif": lambda path, grey: tifffile.imwrite(path, [grey] * 3, photometric="rgb", planarconfig="separate"),
    "big_endian.tif": lambda path, grey: tifffile.imwrite(path, deep(grey), byteorder=">", tile=(16, 16)),
    "float.tif": lambda path, grey: tifffile.imwrite(path, grey / 255),
    "float_255.tif": lambda path, grey: tifffile.imwrite(path, grey.astype(np.float32)),
    "white_is_0.tif": lambda path, grey: tifffile.imwrite(path, 255 - grey, photometric="miniswhite"),
    "palette.png": lambda path, grey: palette(path, 255 - grey, INVERTING),
    "palette.tif": lambda path, grey: palette(path, 255 - grey, INVERTING),
    "plain.nii": nifti,
    "slice.nii.gz": lambda path, grey: nifti(path, grey[None]),
}


@pytest.mark.parametrize("name", IMAGE_WRITERS)
@given(arrays(np.uint8, st.tuples(st.integers(2, 9), st.integers(10, 20))))
def test_every_lossless_format_gives_the_same_image(tmp_path_factory, name, grey):
    grey[0, -1] = 200
    path = tmp_path_factory.getbasetemp() / name
    IMAGE_WRITERS[name](path, grey)
    image = read_image(path)
    assert image.dtype == np.float32
    assert image.shape == grey.shape
    assert np.allclose(image, grey / 255, atol=1e-7)
    assert image_hash(image) == image_hash(to_unit_range(grey))


def test_the_hash_sees_one_pixel_and_the_shape():
    image = to_unit_range(GREY)
    changed = image.copy()
    changed[-1, -1] += 1 / 4095
    assert len({image_hash(one) for one in (image, changed, image.reshape(50, 30))}) == 3


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_colour_keeps_its_order_and_all_16_bits(tmp_path, name):
    values = np.full((4, 6, 3), (65535, 30001, 2), np.uint16)
    write_image(tmp_path / name, values)
    assert np.array_equal(np.rint(read_image(tmp_path / name, color=True) * 65535), values)
    assert read_image(tmp_path / name)[0, 0] == pytest.approx(0.299 + 0.587 * 30001 / 65535, abs=1e-4)


def test_a_jpeg_under_another_name(tmp_path):
    smooth = cv2.blur(GREY, (9, 9))
    Image.fromarray(smooth).save(tmp_path / "a.png", "JPEG", quality=95)
    assert np.abs(read_image(tmp_path / "a.png") - smooth / 255).max() < 0.03


def test_twelve_bits_fill_the_range():
    assert to_unit_range(np.array([[0, 4095]], np.uint16)).tolist() == [[0, 1]]


@pytest.mark.parametrize("margin", [0, np.nan])
def test_a_signed_montage_keeps_its_black_margin(margin):
    values = np.full((20, 30), margin, float)
    values[:, 10:] = np.tile([-1, 0, 1, 0.5], 5)
    image = to_unit_range(values)
    assert not image[:, :10].any()
    assert image[0, 10:14].tolist() == [0, 0.5, 1, 0.75]


def test_transparent_is_black(tmp_path):
    pillow(tmp_path / "a.png", np.dstack([np.full_like(MASK, 255), MASK * 255]))
    assert np.array_equal(read_image(tmp_path / "a.png"), MASK)


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize("order", [1, -1])
def test_a_thumbnail_is_passed_over(tmp_path, order, marked):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for values, kind in [(GREY, 0), (GREY[::2, ::2], marked)][::order]:
            tiff.write(values, subfiletype=kind)
    assert np.allclose(read_image(tmp_path / "a.tif"), GREY / 255)


def test_a_picture_may_lie_under_its_thumbnail(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(GREY[::2, ::2], subfiletype=1, subifds=1)
        tiff.write(GREY, subfiletype=0)
    assert np.allclose(read_image(tmp_path / "a.tif"), GREY / 255)


@pytest.mark.parametrize("pointer", [*range(400, 420), 10**8])
def test_a_bad_pointer_to_a_next_page_is_passed_over(tmp_path, pointer):
    tifffile.imwrite(tmp_path / "a.tif", deep(GREY), metadata=None)
    content = bytearray((tmp_path / "a.tif").read_bytes())
    struct.pack_into("<I", content, 10 + 12 * content[8], pointer)
    (tmp_path / "a.tif").write_bytes(content)
    assert np.allclose(read_image(tmp_path / "a.tif"), GREY / 255)


def test_twelve_bits_are_inverted_within_their_own_range(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0, 4095]], np.uint16), photometric="miniswhite")
    assert read_image(tmp_path / "a.tif").tolist() == [[1, 0]]


@pytest.mark.parametrize("error", [MemoryError(), cv2.error("(-4:Insufficient memory) Failed to allocate")])
def test_a_want_of_memory_is_not_called_damage(tmp_path, monkeypatch, error):
    pillow(tmp_path / "a.png", GREY)
    monkeypatch.setattr(formats, "decode_picture", Mock(side_effect=error))
    with pytest.raises(InputError, match="not enough memory"):
        read_image(tmp_path / "a.png")


STACK_WRITERS = {
    "pages.tif": lambda path: tifffile.imwrite(path, np.stack([GREY] * 2)),
    "imagej.tif": lambda path: tifffile.imwrite(path, np.stack([GREY] * 2), imagej=True, truncate=True),
    "channels.tif": lambda path: tifffile.imwrite(path, np.dstack([GREY] * 2), planarconfig="contig", extrasamples=[0]),
    "volume.nii": lambda path: nifti(path, np.stack([GREY] * 2)),
    "frames.png": lambda path: Image.fromarray(GREY).save(path, save_all=True, append_images=[Image.fromarray(MASK)]),
}


@pytest.mark.parametrize("name", STACK_WRITERS)
def test_stacks_are_refused_by_name(tmp_path, name):
    STACK_WRITERS[name](tmp_path / name)
    with pytest.raises(InputError, match=f"{name} is a stack of 2"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("name", [*IMAGE_WRITERS, "a.jpg"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_truncated_files_are_refused(tmp_path, name, kept):
    path = tmp_path / name
    IMAGE_WRITERS.get(name, pillow)(path, GREY)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"truncated|empty"):
        read_image(path)


@pytest.mark.parametrize(("side", "message"), [(15_000, "truncated"), (20_001, "limit is 400 megapixels")])
def test_the_limit_is_checked_from_the_header(tmp_path, side, message):
    pillow(tmp_path / "a.png", GREY)
    content = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "a.png").write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:100])
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / "a.png")


MASK_WRITERS = {
    "ones.png": pillow,
    "bool.png": lambda path, mask: write_image(path, mask > 0),
    "bilevel.png": lambda path, mask: pillow(path, mask > 0),
    "bilevel.tif": lambda path, mask: tifffile.imwrite(path, mask > 0),
    "float.nii.gz": lambda path, mask: nifti(path, mask.astype(np.float32)),
    "red.png": lambda path, mask: pillow(path, np.dstack([mask * 128, 0 * mask, 0 * mask])),
    "palette.png": lambda path, mask: palette(path, mask, [[0, 0, 0], [128, 0, 0]]),
    "white_first.png": lambda path, mask: palette(path, 1 - mask, [[255] * 3, [0] * 3]),
    "white_first.bmp": lambda path, mask: palette(path, 1 - mask, [[255] * 3, [0] * 3]),
    "blank_palette.png": lambda path, mask: palette(path, mask, [[0] * 3] * 2),
    "clear_palette.png": lambda path, mask: palette(path, mask, [[255] * 3, [255, 0, 0]], transparency=0),
    "imagej.png": lambda path, mask: palette(path, mask * 255, INVERTING),
    "imagej.tif": lambda path, mask: tifffile.imwrite(path, mask * 255, photometric="miniswhite"),
    "clear_white.png": lambda path, mask: Image.fromarray(255 - mask * 255).save(path, transparency=255),
    "clear_black.png": lambda path, mask: Image.fromarray(mask * 255).save(path, transparency=0),
    "clear_rgb.png": lambda path, mask: Image.fromarray(rgb(255 - mask * 255)).save(path, transparency=(255,) * 3),
    "clear_deep.png": lambda path, mask: Image.fromarray(deep(255 - mask * 255)).save(path, transparency=65535),
    "clear_bilevel.png": lambda path, mask: Image.fromarray(mask == 0).save(path, transparency=1),
    "clear.gif": lambda path, mask: palette(path, 1 - mask, [[0] * 3, [255] * 3], transparency=1, optimize=False),
    "group4.tif": lambda path, mask: Image.fromarray(mask > 0).save(path, compression="group4"),
    "black_paint.png": lambda path, mask: pillow(path, np.dstack([rgb(0 * mask), mask * 255])),
    "white_layer.png": lambda path, mask: pillow(path, np.dstack([rgb(0 * mask + 255), mask * 100])),
}


@pytest.mark.parametrize("name", MASK_WRITERS)
@pytest.mark.parametrize("mask", [MASK, 0 * MASK], ids=["lesion", "empty"])
def test_masks_as_people_save_them(tmp_path, name, mask):
    MASK_WRITERS[name](tmp_path / name, mask)
    found = read_mask(tmp_path / name)
    assert found.dtype == bool
    assert np.array_equal(found, mask)


@given(arrays(bool, (5, 8)))
def test_any_mask_reads_back(tmp_path_factory, mask):
    path = tmp_path_factory.getbasetemp() / "mask.png"
    write_image(path, mask)
    assert np.array_equal(read_mask(path), mask)


def test_between_two_colours_the_border_is_the_background(tmp_path):
    path, colours = tmp_path / "a.png", [[68, 1, 84], [253, 231, 37]]
    palette(path, MASK, colours)
    assert np.array_equal(read_mask(path), MASK)
    for mask, message in ((MASK[:, 30:32][:12], "background"), (0 * MASK, "full or empty")):
        palette(path, mask, colours)
        with pytest.raises(InputError, match=message):
            read_mask(path)


@pytest.mark.parametrize(("name", "mask"), [("a.png", cv2.blur(MASK * 255, (3, 3))), ("a.jpg", MASK * 255)])
def test_blurred_masks_are_refused_by_name(tmp_path, name, mask):
    pillow(tmp_path / name, mask)
    with pytest.raises(InputError, match=f"{name} has more than two values.*blurred"):
        read_mask(tmp_path / name)
