"""The kinds of retina that the simulator knows. A pair of numbers is a range, drawn from for each image."""

from dataclasses import dataclass, replace

Range = tuple[float, float]


@dataclass(frozen=True)
class Kind:
    """What sets one kind of retina, and its images, apart. The defaults are a healthy eye.

    Attributes:
        spacing_um: Distance between neighbouring cones, before any are lost.
        radius_um: The radius of a cone's inner segment, where its neighbours leave room.
        disorder: From 0, a hexagonal mosaic, to 1, a random one; cones' sizes and shapes vary with it.
        lost_singly: The share of cones missing one by one.
        lost_in_patches: The share of the area without cones.
        dark_cones: The share of cones that reflect nothing in the confocal image.
        rod_brightness: In the confocal image, against a typical cone.
        rod_spacing_um: Distance between neighbouring rods.
        rods_resolved: Whether every rod shows, as a distinct spot.
        look_alikes: Bumps in the split image that are not cones, for each cone. Rods cover them in the confocal.
        split_clutter: Texture and noise in the split image, against a typical cone.
        dome_spread: The deviation of the logarithm of domes' heights, on top of a healthy eye's.
        split_grain: Grain a few pixels wide in the split image, against a typical cone, as when few frames register.
        rod_gaps: Cone-sized gaps among the rods that hold no cone, for each cone.
        rod_free: The share of the area in which few rods show, so that nothing rings a dark cone.
        blank: The share of the area in which one modality, either one, shows no cells.
    """

    spacing_um: Range = (3.4, 11.0)
    radius_um: Range = (2.8, 4.0)
    disorder: Range = (0.0, 0.35)
    lost_singly: Range = (0.0, 0.0)
    lost_in_patches: Range = (0.0, 0.0)
    dark_cones: Range = (0.0, 0.02)
    rod_brightness: Range = (0.1, 0.55)
    rod_spacing_um: Range = (2.3, 3.4)
    rods_resolved: bool = False
    look_alikes: Range = (0.0, 0.0)
    split_clutter: Range = (0.1, 0.4)
    dome_spread: Range | None = None
    split_grain: Range | None = None
    rod_gaps: Range | None = None
    rod_free: Range | None = None
    blank: Range = (0.0, 0.0)


_ACHROMATOPSIA = Kind(
    spacing_um=(7.5, 18.0),
    radius_um=(3.2, 5.5),
    disorder=(0.4, 1.0),
    lost_singly=(0.0, 0.4),
    dark_cones=(1.0, 1.0),
    rod_brightness=(1.0, 1.0),
    look_alikes=(0.0, 0.1),
    rod_gaps=(0.5, 1.2),
    rod_free=(0.25, 0.65),
)

KINDS = {
    "healthy": Kind(),
    "foveal": Kind(spacing_um=(2.0, 3.6), split_clutter=(0.2, 1.5)),
    "patchy": Kind(
        spacing_um=(5.0, 15.0),
        radius_um=(3.0, 6.0),
        disorder=(0.2, 0.9),
        lost_singly=(0.0, 0.3),
        lost_in_patches=(0.1, 0.7),
        dark_cones=(0.0, 0.5),
        split_clutter=(0.08, 0.35),
    ),
    "sparse": Kind(
        spacing_um=(11.0, 28.0),
        radius_um=(3.2, 7.5),
        disorder=(0.5, 1.0),
        lost_singly=(0.0, 0.4),
        dark_cones=(0.0, 0.7),
        split_clutter=(0.08, 0.3),
    ),
    "faint": Kind(
        spacing_um=(6.5, 14.0),
        radius_um=(2.8, 4.4),
        disorder=(0.1, 0.7),
        lost_singly=(0.0, 0.1),
        dark_cones=(0.0, 0.5),
        split_clutter=(0.15, 0.5),
        dome_spread=(0.1, 0.4),
        split_grain=(0.12, 0.6),
    ),
    "low_domes": Kind(
        spacing_um=(11.0, 26.0),
        radius_um=(3.0, 5.5),
        disorder=(0.3, 1.0),
        lost_singly=(0.0, 0.25),
        dark_cones=(0.0, 0.7),
        split_clutter=(0.12, 0.42),
        dome_spread=(0.2, 0.5),
        split_grain=(0.08, 0.4),
    ),
    "complementary": Kind(spacing_um=(3.0, 9.0), blank=(0.4, 1.0)),
    "achromatopsia": _ACHROMATOPSIA,
    "hard_achromatopsia": replace(_ACHROMATOPSIA, look_alikes=(0.2, 0.45), split_clutter=(0.2, 0.4)),
    "faint_achromatopsia": replace(_ACHROMATOPSIA, split_clutter=(0.45, 0.75)),
}
