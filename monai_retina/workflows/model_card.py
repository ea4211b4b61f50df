"""The page that describes a trained bundle. It holds counts and scores, never an id, a subject or a path."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monai_retina.errors import InputError
from monai_retina.evaluation.statistics import study_summary
from monai_retina.files.tables import read_table

_RUN = "python -m monai.bundle run --config_file configs/{}.json --manifest manifest.csv --output_dir {}"
_PREDICT = _RUN.format("inference", "out")
_WARNING = "A bundle's config is a program: run only bundles that you trust."


def model_card(metadata: Mapping[str, Any]) -> str:
    training = metadata["training"]
    facts = [
        f"Task: {metadata['task']}",
        f"Input: {metadata['network_data_format']['inputs']['image']['modality']}",
        f"Output: {metadata['pred_classes']}",
        f"Data: {metadata['data_source']}",
        *(f"`{name}`: {value}" for name, value in training["thresholds"].items()),
        *(f"Share of the fusion layer, {name}: {share:.1%}" for name, share in training["fusion_shares"].items()),
        *training["notes"],
    ]
    if training["fine_tuned_from"]:
        facts.append("The data, credits and terms in [parent.md](parent.md) apply to these weights too.")
    if training["tune_dice"] is None:
        scores = "No image was set aside, so training measured no score."
    else:
        scores = f"Mean Dice on the images set aside is {training['tune_dice']:.4f}."
        if training["thresholds"]:
            scores += " They chose the thresholds, so this figure is optimistic."
    return "\n".join(
        [
            f"# {metadata['name']}\n\n{metadata['description']} For research use only.\n",
            *(f"- {fact}" for fact in facts),
            "\n## Use\n",
            "From this folder, with monai-retina installed:\n",
            f"```sh\n{_PREDICT}\n```\n",
            f"{_WARNING}\n",
            f"## Scores\n\n{scores}\n",
        ]
    )


def exported_card(page: str, *, trained: bool) -> str:
    """A bundle's page, with commands that run from its export in place of those that need the package."""
    page = re.sub(r"^## Use\n.*?(?=^## |\Z)", "", page, flags=re.DOTALL | re.MULTILINE)
    page = re.sub(r"^```(sh|console)\n.*?^```\n+", "", page, flags=re.DOTALL | re.MULTILINE)
    page = re.sub(r"\[([^]]+)\]\(\.\./[^)]*\)", r"\1", page)  # Links to the manual, which is not exported.
    training = _RUN.format("train", "mine")
    commands = [_PREDICT, f"{training} --fine_tune true"] if trained else [training]
    use = [
        "## Use\n",
        "From this folder, after `pip install -r requirements.txt`. `manifest.csv` is a table with a column of image",
        "files for each modality, `um_per_px`, and for training `label`.\n",
        "```sh",
        *commands,
        f"```\n\n{_WARNING}\n",
    ]
    opening, heading, rest = page.partition("\n## ")
    return f"{opening.rstrip()}\n\n" + "\n".join(use) + heading + rest


def study_scores(path: Path, columns: Sequence[str], *, classes: bool) -> str:
    """A card's section that sums up a scores.csv of one method, class by class if the bundle has `classes`."""
    rows = read_table(path).records()
    if (
        not rows
        or not {"id", "subject", "method", *columns} <= rows[0].keys()
        or len({row["method"] for row in rows}) > 1
    ):
        raise InputError(f"{path} is not this task's scores.csv for one method. Give evaluate's or cross-validate's.")
    simulated = " The images are simulated." if any(row.get("simulated") for row in rows) else ""
    lines = [
        "## Scores supplied by the bundle's author\n",
        f"{len({row['id'] for row in rows})} images of {len({row['subject'] for row in rows})} subjects.{simulated}\n",
        "| Score | Mean | SD | 95% interval over subjects |",
        "|---|---|---|---|",
    ]
    for name in dict.fromkeys(row.get("class", "") if classes else "" for row in rows):
        own = [row for row in rows if not name or row["class"] == name]
        for column in columns:
            values, subjects = [float(row[column] or "nan") for row in own], [row["subject"] for row in own]
            summary, title = study_summary(values, subjects, bounds=(0, 1)), f"{column} {name}".strip()
            lines.append("| {} | {mean:.4f} | {sd:.4f} | {ci_low:.4f} to {ci_high:.4f} |".format(title, **summary))
    return "\n".join(lines) + "\n"
