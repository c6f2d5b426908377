"""The built-in strategies by name, each imported only when it is used."""

from pkgutil import resolve_name

from strategies.base import Feature, Options, Problem, Strategy
from strategies.lagrangian import AugmentedLagrangian

LOCATIONS = {
    "auto": "strategies.bayes.auto:Auto",
    "bo": "strategies.bayes.textbook:BayesianOptimisation",
    "random": "strategies.designs:Random",
    "sobol": "strategies.designs:Sobol",
    "grid": "strategies.designs:Grid",
    "tpe": "strategies.tpe:Tpe",
    "cma-es": "strategies.population.cma:CmaEs",
    "pso": "strategies.population.pso:ParticleSwarm",
    "es": "strategies.population.es:EvolutionStrategy",
    "ga": "strategies.population.ga:GeneticAlgorithm",
    "ep": "strategies.population.ep:EvolutionaryProgramming",
    "annealing": "strategies.local.annealing:Annealing",
    "hill-climb": "strategies.local.hill_climb:HillClimb",
    "nelder-mead": "strategies.local.nelder_mead:NelderMead",
    "gradient": "strategies.local.gradient:GradientDescent",
    "newton": "strategies.local.newton:Newton",
    "bfgs": "strategies.local.scipy_methods:Bfgs",
    "cg": "strategies.local.scipy_methods:ConjugateGradients",
    "cobyqa": "strategies.local.scipy_methods:Cobyqa",
}


def find(name: str) -> type[Strategy]:
    return resolve_name(LOCATIONS[name])


def build(kind: type[Strategy], problem: Problem, options: Options) -> Strategy:
    """A strategy that has seen nothing yet. `options` must be resolved."""
    if problem.fidelity and uses_fidelity(kind):
        return resolve_name("strategies.fidelity:MultiFidelity")(problem, options)
    if problem.constraints and Feature.MEASURED_CONSTRAINTS not in kind.handles:
        return AugmentedLagrangian(kind, problem, options)
    return kind(problem, options)


def uses_fidelity(kind: type[Strategy]) -> bool:
    return f"{kind.__module__}:{kind.__name__}" == LOCATIONS["auto"]


def handles(kind: type[Strategy]) -> frozenset[Feature]:
    """What a strategy can take account of once it is built."""
    return kind.handles | {Feature.MEASURED_CONSTRAINTS}
