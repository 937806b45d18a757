"""What `@planner.function` needs to know of a traced TensorFlow graph."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any

_ASSERTIONS = {"Assert", "CheckNumerics"}
# TensorFlow calls these stateful, but running them again changes nothing.
_HARMLESS = {
    *("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "NoOp"),
    *("StatefulPartitionedCall", "While", "If", "Case", "Const", *_ASSERTIONS),
}
_FUNCTION_SERIAL = re.compile(r'(name: "[^"]*?)_\d+"')


def _bodies(definition: Any) -> Iterator[Any]:
    yield definition.node
    yield from (function.node_def for function in definition.library.function)


def _op_types(graph: Any) -> set[str]:
    return {node.op for body in _bodies(graph.as_graph_def()) for node in body}


def has_assertions(graph: Any) -> bool:
    return not _ASSERTIONS.isdisjoint(_op_types(graph))


def has_effects(graph: Any) -> bool:
    """Whether it writes variables, draws random numbers or calls out, at any depth."""
    return any(graph.op_def_for_type(kind).is_stateful for kind in _op_types(graph) - _HARMLESS)


def digest(graph: Any) -> str:
    """The same in every process: names, which hold serial numbers, are left out."""
    bodies = sorted(_body_digest(body) for body in _bodies(graph.as_graph_def()))
    return hashlib.sha256(b"".join(bodies)).hexdigest()[:12]


def _body_digest(nodes: Any) -> bytes:
    positions = {node.name: position for position, node in enumerate(nodes)}
    total = hashlib.sha256()
    for node in nodes:
        sources = [source.lstrip("^").partition(":") for source in node.input]
        total.update(repr((node.op, [(positions.get(n), port) for n, _, port in sources])).encode())
        for name in sorted(name for name in node.attr if not name.startswith("_")):
            value = node.attr[name]
            if value.HasField("tensor"):
                total.update(value.SerializeToString(deterministic=True))
            elif name != "config_proto":
                total.update(_FUNCTION_SERIAL.sub(r"\1", f"{name}={value}").encode())
    return total.digest()
