"""Training views that come again, so that the frozen encoder sees each only once."""

import zlib
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.transforms import Compose, RandomizableTransform
from monai.utils import MAX_SEED

from monai_retina.transforms.register import as_array


class RandRecurringd(RandomizableTransform):
    """Apply a random augmentation that, with probability `prob`, gives one of the image's few fixed views.

    The sample gains `recurring`, which says so, and which `engines.prepare_batch` hands to the network. In `AtrophyNet`
    the fixed views train the heads, from remembered tokens, and the others train the small network.
    The fixed views depend on the image's pixels alone, so every fold of a study that
    runs in one process shares them.

    Args:
        augmentation: All the random transforms, from a whole image to a training crop.
        views: How many fixed views an image has.
        image_key: The image that they are cut from.
    """

    def __init__(self, augmentation: Compose, prob: float = 0.3, views: int = 12, image_key: str = "image") -> None:
        super().__init__(prob)
        if views < 1:
            raise ValueError(f"views is {views}. Give the number of fixed views of each image, such as 12.")
        self.augmentation = augmentation
        self.views = views
        self.image_key = image_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any] | list[dict[Hashable, Any]]:
        recurring = bool(self.R.rand() < self.prob)
        if recurring:
            seed = zlib.crc32(np.ascontiguousarray(as_array(data[self.image_key])).data) + int(
                self.R.randint(self.views)
            )
        else:
            seed = int(self.R.randint(MAX_SEED, dtype=np.uint32))
        made = self.augmentation.set_random_state(seed % MAX_SEED)(data)
        if isinstance(made, list):
            return [{**sample, "recurring": recurring} for sample in made]
        return {**made, "recurring": recurring}
