"""Config options as they were typed, which Snakemake's own reading can lose."""

import argparse
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from datarich.core.errors import ConfigError


def config_options(arguments: Sequence[str]) -> tuple[dict[str, list[list[str]]], list[str]]:
    """The values of each use of --configfile and of --config, and the other arguments."""
    parser = argparse.ArgumentParser("datarich reproduce", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", action="append", default=[])
    parser.add_argument("--config", "-C", nargs="*", action="append", default=[])
    options, others = parser.parse_known_args(arguments)
    return vars(options), others


def refuse_repeats(arguments: Sequence[str]) -> None:
    for option, uses in config_options(arguments)[0].items():
        if len(uses) > 1:
            merged = " ".join(value for use in uses for value in use)
            problem = f"Snakemake would keep only the last; write it once, as --{option} {merged}"
            raise ConfigError(f"--{option} is repeated", problem)


def _duplicate_keys(node: yaml.Node | None, seen: set[int]) -> Iterator[yaml.Node]:
    """Each later use of a key in one mapping. `seen` are the nodes that anchors lead to again."""
    if id(node) in seen or not isinstance(node, yaml.CollectionNode):
        return
    seen.add(id(node))
    children = node.value
    if isinstance(node, yaml.MappingNode):
        keys = [key for key, _ in node.value if key.value != "<<"]
        first = {str(key.value): key for key in reversed(keys)}
        yield from (key for key in keys if first[str(key.value)] is not key)
        children = [value for _, value in node.value]
    for child in children:
        yield from _duplicate_keys(child, seen)


def refuse_duplicate_keys(file: Path) -> None:
    """Snakemake would keep only the last of them."""
    for key in _duplicate_keys(yaml.compose(file.read_text("utf-8").expandtabs()), set()):
        place = f"{file}, line {key.start_mark.line + 1}"
        raise ConfigError(place, f"the key {key.value!r} is given twice")


def typed_outdir(config: Mapping[str, Any], files: Iterable[Path], settings: Iterable[str]) -> Any:
    """The folder's name letter for letter: 2026_12_31 is a number to both Python and YAML."""
    typed = [s.removeprefix("outdir=") for s in settings if s.startswith("outdir=")]
    if isinstance(config["outdir"], str | dict | None) or typed[-1:] == [""]:
        return config["outdir"]
    if typed:
        return typed[-1]
    texts = (Path(file).read_text("utf-8").expandtabs() for file in files)
    loaded = [yaml.load(text, yaml.BaseLoader) or {} for text in texts]
    return next((d["outdir"] for d in reversed(loaded) if "outdir" in d), config["outdir"])
