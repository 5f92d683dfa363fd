from datarich.commands.outputs import EFFECTS_FILES
from datarich.commands.workflow import ENVIRONMENT, Plan

# The plan expands each experiment's grid into cells, and deals their trials out to batches. It
# also gives each job a key: a hash of its settings, its inputs' keys and the code that it imports.
# A script finds its settings by its rule and wildcards, in OUT/.datarich/steps.tsv.
PLAN = Plan(workflow, config)
OUT = PLAN.outdir


wildcard_constraints:
    experiment=r"[\w-]+",
    batch=r"\d+-[0-9a-f]+",
    figure=r"[\w-]+",
    key=r"[0-9a-f]{12}",


onstart:
    PLAN.begin()


onsuccess:
    PLAN.end()


def batch_files(experiment, batches):
    """Those of `estimate`. Under the target `partial` they are another run's, and no rule's."""
    return [f"{PLAN.run_folder}/cache/results/{experiment}/{batch}.npz" for batch in batches]


def results_of(experiment):
    """The files of the experiment's batches, once any goal for precision has had all its rounds."""
    while key := PLAN.next_round(experiment):
        planned = checkpoints.plan_round.get(experiment=experiment, key=key).output.steps
        PLAN.add_round(experiment, planned)
    return batch_files(experiment, PLAN.batches(experiment))


def trials_of(experiments, file="trials"):
    """Each experiment's table of trials, under the key of today's settings and code."""
    keys = [PLAN.key("collect", name) for name in experiments]
    return expand(rules.collect.output[file], zip, experiment=experiments, key=keys)


def summaries_of(figures, file):
    """Each figure's table, or its claims, under the key of today's settings and code."""
    keys = [PLAN.key("summarize", name) for name in figures]
    return expand(rules.summarize.output[file], zip, figure=figures, key=keys)


def experiments_of(figure):
    """A reading judges a figure's claims on experiments of its own."""
    return (config["figures"] | config["readings"])[figure]["experiments"]


def stale(rule):
    """No file. It has the job run if its outputs, whose names hold no key, were made under another."""
    return lambda wildcards: PLAN.remake_if_stale(rule, wildcards, getattr(rules, rule).output)


def memory_of(rule):
    return lambda wildcards, attempt: PLAN.step(rule, wildcards).memory_mb(attempt)


def minutes_of(rule):
    return lambda wildcards, attempt: PLAN.step(rule, wildcards).minutes(attempt)
