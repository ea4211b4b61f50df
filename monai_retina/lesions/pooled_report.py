"""The part of a report that scores all pixels together, and lesion by lesion."""

import math
from collections.abc import Sequence

from monai_retina.evaluation.task import Cells
from monai_retina.lesions.scoring import RATES, SIZES_UM
from monai_retina.reports import Block, Table, Text
from monai_retina.reports.wording import is_empty, left_out_flag, show


def pooled_blocks(methods: Sequence[Cells], *, with_failures: bool) -> list[Block]:
    text = (
        "All pixels of all images together. A lesion is found if the prediction overlaps it, and a predicted one is "
        "false if it overlaps none. Sizes are diameters, and need a scale for every image."
    )
    if with_failures:
        text += (
            " In a failed or missing prediction every pixel is wrong, every lesion missed, and the false ones unknown."
        )
    sizes = {"any": ""}
    for size, (least, most) in SIZES_UM.items():
        sizes[f"{least} to {most} µm" if most < math.inf else f"{least} µm or more"] = f"{size}_"
    lesions = [
        {
            "method": pooled["method"],
            "size": title,
            "Labelled lesions": pooled[f"manual_{size}lesions"],
            "found": pooled[f"found_{size}lesions"],
            "false": pooled[f"false_{size}lesions"],
        }
        for title, size in sizes.items()
        for pooled in methods
        if not is_empty(pooled[f"manual_{size}lesions"])
    ]
    rates = [
        {"method": pooled["method"]}
        | {rate: show(pooled[rate], 4) for rate in RATES}
        | {"flags": left_out_flag(pooled["left_out"])}
        for pooled in methods
    ]
    return [Text(text), Table(rates), Table(lesions)]
