"""Whatever people do, the four promises of the gate hold after every step. `stories/oracle.py` has them."""

import pytest

from tests.flow.warehouse import WITH_BIGQUERY
from tests.gate.stories.story import Story

DEPLOYMENTS = [{"PARSE_TOPIC": None}, {}, {"PARSE_TOPIC": None}, WITH_BIGQUERY]
QUICK = [(26, 10), (23, 3)]
SOAK = [pytest.param(seed, 25, marks=pytest.mark.soak) for seed in range(20, 29)]


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "steps"), [*QUICK, *SOAK])
def test_any_story_keeps_the_promises(world, seed, steps):
    Story(world, seed, **DEPLOYMENTS[seed % len(DEPLOYMENTS)]).tell(steps)


PLOTS = [
    ("nest", "trash_a_nested_folder", "put_a_folder_back"),
    ("nest", "make_a_folder_again", "upload"),
    ("trash", "restore", "put_a_folder_back"),
    ("trash", "make_a_folder_again", "restore"),
    ("out", "restore", "make_a_folder_again"),
    ("out", "make_a_folder_again", "upload"),
]
"""Random steps seldom keep to one folder for so long."""


@pytest.mark.slow
@pytest.mark.parametrize(
    "number", [0, *(pytest.param(number, marks=pytest.mark.soak) for number in range(1, len(PLOTS)))]
)
def test_a_folder_that_leaves_keeps_the_promises(world, number):
    Story(world, seed=number, PARSE_TOPIC=None).play(*PLOTS[number])
