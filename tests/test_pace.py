import pytest

from sparring.recipes.sections import Limit
from sparring.runs import budget


@pytest.mark.parametrize(
    ("first_look", "expected_rounds"), [(1, 29), (20, 27), (300, 19), (2000, 1)]
)
def test_budget_leaves_room_for_the_final_gate(monkeypatch, first_look, expected_rounds):
    now = [0.0]
    monkeypatch.setattr(budget.time, "monotonic", lambda: now[0])
    run = budget.RunBudget(Limit(budget="15m"))
    run.reserve_for_gate(first_look, 4 * first_look)
    while not (run.rounds and run.is_last()):
        now[0] += 30
        run.finish_round(30)
    assert run.rounds == expected_rounds
