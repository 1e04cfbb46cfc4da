"""The manual's examples run, its links lead somewhere, and its table of settings is current."""

import re
from pathlib import Path

import pytest

from agentkernel.settings import FIELDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{n}.md" for n in ("adapters", "checkpoints", "exploring", "library", "review")),
        *(f"docs/{n}.md" for n in ("models", "services", "state", "variables")),
    ],
)
def test_the_examples_run(page, api, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGENTKERNEL_BASE_URL", api.url)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert examples and (api.requests or ".run(" not in "".join(examples))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_table_of_settings_is_current():
    def shown(default):
        if isinstance(default, int) and default >= 10**9:
            return f"`{default // 10**9}GB`"
        if default and isinstance(default, tuple):
            return "all"
        return "" if default in (None, ()) else f"`{str(default).removesuffix('.0')}`"

    rows = [
        f"| `{name}` | {shown(f.default)} | {f.metadata['help']} |" for name, f in FIELDS.items()
    ]
    table = "\n".join(rows)
    assert table in (ROOT / "docs/settings.md").read_text(), f"The table should read:\n{table}"
