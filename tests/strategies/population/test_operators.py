import math

import numpy as np
import pytest

from benchmarks.driver import Driver, cube
from strategies import Outcome, Problem, Space
from strategies.population.cma import Gaussian
from strategies.population.es import EsOptions, rotated
from strategies.space.moves import Moves, self_adapted
from strategies.space.parameters import Labels, Range, Steps


def bowl(point):
    return ((point - 0.37) ** 2).sum()


def own(point, loss, **memo):
    return Outcome(np.array(point), (loss,), {"era": 0, "crowd": 1, **memo})


def many(driver, count=3000):
    return [driver.strategy.propose(1, [], driver.rng)[0] for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pso", {"neighbourhood": "ring"}),
        ("es", {"selection": "plus"}),
        ("es", {"correlated": True}),
        ("es", {"parents": 1, "offspring": 1, "selection": "plus"}),
        ("ga", {"selection": "rank", "diversity": True}),
        ("ga", {"selection": "proportional"}),
        ("ga", {"elites": 0}),
        ("ga", {"crossover": 0}),
        ("ep", {"variant": "classical"}),
    ],
    ids=str,
)
def test_each_variant_converges(name, options):
    assert min(Driver(name, Problem(cube(3)), **options).minimise(bowl, 1600, 1e-4)) < 1e-4


def test_a_particle_keeps_its_inertia_and_feels_both_pulls():
    driver = Driver("pso", Problem(cube(1)), particles=2, inertia=0.5, personal=1, social=2)
    driver.strategy.observe(own([0.46], 1, particle=0))
    driver.strategy.observe(own([0.5], 2, particle=0, velocity=[0.04]))
    driver.strategy.observe(own([0.57], 0, particle=1))
    velocities = [each.memo["velocity"][0] for each in many(driver)]
    assert np.mean(velocities) == pytest.approx(0.5 * 0.04 - 0.04 / 2 + 2 * 0.07 / 2, abs=0.003)
    assert np.var(velocities) == pytest.approx((0.04**2 + 0.14**2) / 12, rel=0.1)


def test_a_stuck_particle_is_reborn_but_the_leader_is_not():
    driver = Driver("pso", Problem(cube(1)), particles=2, lifetime=3)
    for particle in (0, 1):
        driver.strategy.observe(own([0.5], particle, particle=particle))
        for _ in range(3):
            driver.strategy.observe(own([0.6], 5, particle=particle, velocity=[0.1]))
    leader, stuck = driver.strategy.propose(2, [], driver.rng)
    assert "velocity" in leader.memo
    assert "velocity" not in stuck.memo


def test_step_sizes_mutate_at_schwefels_rates():
    rng = np.random.default_rng(0)
    logs = np.log([self_adapted(np.full(4, 1e-3), rng) / 1e-3 for _ in range(5000)])
    assert np.cov(logs.T) == pytest.approx(1 / 8 + np.eye(4) / 4, abs=0.025)


def test_es_recombines_variables_discretely_and_averages_steps():
    driver = Driver("es", Problem(cube(2)))
    parents = [own([0.1, 0.2], 0, steps=[0.01, 0.1]), own([0.8, 0.9], 0, steps=[0.04, 0.1])]
    children = [driver.strategy.recombine(parents, driver.rng) for _ in range(50)]
    assert {tuple(x) for x, _ in children} == {(0.1, 0.2), (0.1, 0.9), (0.8, 0.2), (0.8, 0.9)}
    assert children[0][1] == pytest.approx([0.02, 0.1])


def test_rotation_angles_turn_a_move():
    assert rotated([1, 0, 0], [math.pi / 2, 0, math.pi / 2]) == pytest.approx([0, 0, 1])


def test_comma_selection_needs_a_surplus_of_offspring():
    with pytest.raises(ValueError, match="more offspring"):
        EsOptions(parents=8, offspring=8)


def test_classical_ep_has_a_variance_linear_in_the_parents_loss():
    driver = Driver("ep", Problem(cube(1)), population=3, variant="classical", step=0.1)
    for loss in (10, 11, 14):
        driver.strategy.observe(own([0.5], loss))
    steps = [each.memo["steps"][0] for each in driver.strategy.propose(3, [], driver.rng)]
    assert np.square(steps) == pytest.approx(0.02**2 + 0.1**2 * np.array([0, 0.25, 1]))


def test_the_ga_step_shrinks_near_the_optimum_and_widens_when_stuck():
    driver = Driver("ga", Problem(cube(3)))
    driver.minimise(bowl, 1000, 1e-7)

    def usual_step():
        return np.median([driver.strategy.mutation_step(driver.rng) for _ in range(200)])

    near = usual_step()
    for _ in range(200):
        driver.strategy.observe(own(driver.rng.random(3), 1.0))
    assert near < 0.01
    assert usual_step() > 5 * near


def test_crossover_never_invents_a_label():
    space = Space([Labels("c", tuple("pqrst")), Range("x", 0, 1)])
    driver = Driver("ga", Problem(space))
    one, other = np.array([0.1, 0.4]), np.array([0.9, 0.6])
    children = np.array([driver.strategy.cross(one, other, driver.rng) for _ in range(100)])
    assert set(children[:, 0].round(9)) == {0.1, 0.9}
    assert len(set(children[:, 1])) == 100


def test_tiny_steps_still_change_discrete_parameters_at_the_least_chance():
    space = Space([Labels("c", tuple("pqr")), Steps("n", 1, 1000, log=True, integer=True)])
    moves, rng = Moves(space), np.random.default_rng(0)
    [point] = space.encode([{"c": "q", "n": 20}])
    moved = space.snap(np.array([moves.mutate(point, 1e-9, rng) for _ in range(3000)]))
    assert (moved != point).mean(axis=0) == pytest.approx([moves.least_chance] * 2, abs=0.04)


def test_cma_weights_keep_the_covariance_unbiased():
    gaussian = Gaussian(np.zeros(10), 0.1, population=10)
    assert gaussian.mu_eff == pytest.approx(3.167, abs=1e-3)
    assert gaussian.c_1 + gaussian.c_mu * gaussian.weights.sum() == pytest.approx(0, abs=1e-12)


def test_cma_learns_the_inverse_hessian_of_a_slanted_valley():
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((4, 4)))[0]
    hessian = rotation * [1, 1e2, 1e3, 1e4] @ rotation.T
    driver = Driver("cma-es", Problem(cube(4)))
    assert min(driver.minimise(lambda x: (x - 0.4) @ hessian @ (x - 0.4), 1500, 1e-10)) < 1e-10
    whitened = np.linalg.eigvals(driver.strategy.gaussian.C @ hessian).real
    assert whitened.max() / whitened.min() < 20


def test_cma_doubles_its_population_at_a_restart():
    driver = Driver("cma-es", Problem(cube(2)), population=6)
    driver.minimise(bowl, 700)
    assert (driver.strategy.era, driver.strategy.generation_size) == (1, 12)
