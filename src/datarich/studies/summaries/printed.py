"""The least and greatest exponents that the thesis reports, in sections 2.7.4 and 3.7.2."""

FAMILY_N = (-0.50, -0.44)
FAMILY_DIMENSION = {"frobenius": (1.15, 1.20), "max": (1.64, 1.66), "nuclear": (1.11, 1.17)}
POPULATION_N = (-0.56, -0.42)
UNIT_N = (-0.17, 0.0)


def in_words(exponents: tuple[float, float]) -> str:
    return "between {:.2f} and {:.2f}".format(*exponents)
