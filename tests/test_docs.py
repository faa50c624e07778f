import re
from pathlib import Path

import pytest

import desnow

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch, fall):
    monkeypatch.chdir(tmp_path)
    desnow.write("scan.pcd", fall.cloud)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        exec(example, {})
    assert 0 < len(desnow.read("clean.pcd")) < len(fall.cloud)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
