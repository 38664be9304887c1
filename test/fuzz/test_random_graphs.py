"""A slice of the differential test. nn_testing/differential.py runs more, and shrinks."""

import pytest
from nn_testing import differential
from nn_testing.detours import DETOURS
from nn_testing.random_graphs import shrink
from nn_testing.targets import VARIANT_TARGETS


@pytest.mark.parametrize(
    "seed", [*range(24), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(24, 200))]
)
def test_random_graph(target, seed):
    for check in differential.checks_for(seed, target):
        check(differential.make_case(seed), target)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", VARIANT_TARGETS)
def test_random_graph_with_variants(name, seed):
    test_random_graph(VARIANT_TARGETS[name], seed)


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.full) for n in (24, 48, 72))]
)
@pytest.mark.parametrize("name", ["via-linalg", "via-tosa"])
def test_round_trips(name, first):
    nodes = checked = 0
    for seed in range(first, first + 24):
        case = differential.make_case(seed)
        [check] = differential.checks_for(seed, DETOURS[name])
        checked += check(case, DETOURS[name])
        nodes += len(case.build()[0].nodes)
    assert checked > 0.6 * nodes


@pytest.mark.parametrize(("name", "seed"), [("via-tosa", 5866), ("via-linalg", 6994)])
def test_round_trips_of_convolutions_that_end_on_ties(name, seed):
    [check] = differential.checks_for(seed, DETOURS[name])
    assert check(differential.make_case(seed), DETOURS[name]) > 0


def test_shrinking_isolates_the_faulty_node():
    def ops(case):
        return [node.op_type for node in case.build()[0].nodes]

    cases = (case for case in map(differential.make_case, range(100)) if case.shuffle is None)
    case = next(case for case in cases if "Conv" in ops(case)[3:-3])
    assert ops(shrink(case, lambda smaller: "Conv" in ops(smaller))) == ["Conv"]
