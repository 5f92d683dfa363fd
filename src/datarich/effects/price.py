"""The bound on what a richer model may cost."""

_MOST = 2  # times the plain model's variance


def too_dear(rich: tuple[float, float], plain: tuple[float, float]) -> str:
    """Why the richer is not worth its price, if it is not. Each is an estimate and its variance.

    Their difference d has the variance v that the richer adds (Hausman), so d^2 - v estimates the
    plain one's squared bias. That has the smaller mean square error if this is under v.
    """
    added = rich[1] - plain[1]
    if not (rich[1] > _MOST * plain[1] > 0) or (rich[0] - plain[0]) ** 2 > 2 * added:
        return ""
    return f"would multiply the variance by {rich[1] / plain[1]:.1f}, for no clear change"
