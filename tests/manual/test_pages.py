"""The README, the guide and each recipe do what they show, with the files and commands on the page itself."""

import pytest

from tests.harness import ROOT
from tests.manual.markdown import follow, sections

RECIPES = sections(ROOT / "docs/recipes.md")
SET_UP = RECIPES.pop("")


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_a_page_does_what_it_shows(page, terminal):
    assert follow((ROOT / page).read_text(), terminal) > 0


@pytest.mark.slow
@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_does_what_it_shows(title, terminal):
    assert follow(SET_UP + RECIPES[title], terminal) > 0


@pytest.mark.parametrize(
    "session",
    ["$ echo total 12\ntotal 13", "$ echo total 12\ntotal 1", "$ echo a b\nb ... a", "$ false", "true"],
)
def test_a_page_that_is_wrong_fails(session, terminal):
    with pytest.raises(AssertionError):
        follow(f"```console\n{session}\n```\n", terminal)
