"""Every `sh` and `python` block of the manual runs, page by page, in an empty folder."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("bundles/*/docs/*.md"))]
BRIEF = {"epochs": "1", "steps_per_epoch": "2", "batch_size": "4"}


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """The file's name, which ends the paragraph before an overlay, and each block's language and text."""
    pattern = r"(?:`(\w+\.json)`:\n\n)?^```(sh|python|json)\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def shortened(words):
    line = " ".join(words)
    if not re.search(r"retina (train|cross-validate)|train\.json", line):
        return words
    settings = ({} if "forest" in line else BRIEF) | ({"jobs": "1"} if re.search("cross.validate", line) else {})
    if words[0] == "python":
        return words + [word for key, value in settings.items() for word in (f"--{key}", value)]
    return words + [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_the_commands_run(page, cli, python, cone_manifest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("bundles", "configs"):
        shutil.copytree(ROOT / folder, folder)
    for file, language, text in blocks(page):
        if language == "python":
            exec(text, {})
        elif language == "json":  # With a manifest that has the column of the new modality.
            Path(file).write_text(text)
            shutil.copytree(cone_manifest.parent, ".", dirs_exist_ok=True)
            Path("darkfield.csv").write_text(
                cone_manifest.read_text("utf-8").replace("confocal,", "darkfield,", 1), "utf-8"
            )
        else:
            for line in text.replace("\\\n", " ").splitlines():
                program, *words = shortened(shlex.split(line, comments=True))
                if program == "python":
                    result = python(*words)
                    assert result.returncode == 0, f"{line}\n{result.stderr}"
                else:
                    assert program in ("monai-retina", "scripts/run")
                    result = cli(*words)
                    assert result.status == 0, f"{line}\n{result.err}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
