"""Reading every labelled row before any training starts."""

from collections.abc import Sequence

from tqdm import tqdm

from monai_retina.data.seen import acquisition_hashes
from monai_retina.errors import InputError
from monai_retina.evaluation.task import Task
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import Row
from monai_retina.reports.wording import count

_MOST_LISTED = 20


def survey(task: Task, rows: Sequence[Row], *, progress: bool = True) -> dict[str, set[str]]:
    """Return the hashes of each row's images by id, or refuse with a list of the bad rows."""
    hashes, problems = {}, []
    for row in tqdm(rows, "Checking", disable=None if progress else True):
        try:
            acquisition = load_acquisition(row)
            task.read_label(acquisition)
            hashes[row.id] = acquisition_hashes(acquisition)
        except InputError as error:
            problems.append(str(row.error(str(error))))
    refuse_problems(problems)
    return hashes


def refuse_problems(problems: Sequence[str]) -> None:
    if not problems:
        return
    lines = [f"Nothing was trained, because of {count(len(problems), 'bad row')}:", *problems[:_MOST_LISTED]]
    if len(problems) > _MOST_LISTED:
        lines.append(f"... and {len(problems) - _MOST_LISTED} more; `monai-retina check` lists all.")
    raise InputError("\n".join(lines))
