"""Write the manual's table of methods from the registry: `python -m docs.methods_table`."""

import re
from pathlib import Path

from datarich.effects import registry

PAGE = Path(__file__).with_name("effects.md")
_HEAD = "| `method=` | Designs | Takes | Choices that you may state |\n|---|---|---|---|\n"
_OBJECTS = {
    "cross-fitted-mc": "dr.CrossFittedMC(complete)",
    "nuisances": "dr.Nuisances(propensity, control, treated)",
}
_OPTIONS = ("anticipation", "lags", "rank")


def table() -> str:
    shown = {name: f'"{name}"' for name in registry.METHODS[1:]} | _OBJECTS
    lines = []
    for name, call in shown.items():
        kind = registry.estimator(name)
        stated = [f"`{n}`" for n in _OPTIONS if n in kind.fields and n not in kind.fixed]
        stated += ["`link`"] * (len(kind.links) > 1)
        cells = (
            ", ".join(words) for words in ([f"`{call}`"], kind.designs, kind.options(), stated)
        )
        lines.append(f"| {' | '.join(cells)} |\n")
    return _HEAD + "".join(lines)


if __name__ == "__main__":
    text = PAGE.read_text("utf-8")
    PAGE.write_text(re.sub(r"\| `method=` \|.*\n(\|.*\n)+", lambda _: table(), text), "utf-8")
