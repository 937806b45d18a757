"""What `@planner.function` needs to know of a traced TensorFlow graph."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

ASSERTIONS = {"Assert", "CheckNumerics"}
# TensorFlow calls these stateful, but running them again changes nothing.
_HARMLESS = {
    *("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "NoOp"),
    *("StatefulPartitionedCall", "While", "If", "Case", "Const", *ASSERTIONS),
}
_READS = re.compile("ReadVariableOp|ResourceGather(Nd)?|VariableShape|VarIsInitializedOp")
# Ops that only read a table, that touch only variables, or whose state lasts for one call.
_UNDOABLE = re.compile(
    r"LookupTable(Find|Size)V2|VarIsInitializedOp|DisableCopyOnRead|Assign\w*VariableOp"
    r"|Resource(Apply|SparseApply|Scatter|StridedSliceAssign)\w*|Rng(ReadAnd)?Skip"
    r"|TensorArray\w+|Stack\w*V2"
)
_DRAWS = re.compile(
    r"(?!State|.*(Dataset|Queue|Index))\w*(Random|Normal$|Multinomial|CandidateSampler)\w*"
)
# Their state is an input, or a variable.
STATELESS_DRAWS = re.compile(
    r"State(less|ful)\w*(Random|Normal|Uniform|Multinomial|Shuffle|Sample)\w*|RandomIndexShuffle"
)
_FUNCTION_SERIAL = re.compile(r'(name: "[^"]*?)_\d+"')


def _bodies(definition: Any) -> Iterator[Any]:
    yield definition.node
    yield from (function.node_def for function in definition.library.function)


def op_types(graph: Any) -> set[str]:
    return {node.op for body in _bodies(graph.as_graph_def()) for node in body}


def has_loops(graph: Any) -> bool:
    return any(kind.startswith("TensorList") or "While" in kind for kind in op_types(graph))


def _effects(graph: Any) -> list[str]:
    kinds = op_types(graph) - _HARMLESS
    return sorted(kind for kind in kinds if graph.op_def_for_type(kind).is_stateful)


def has_effects(graph: Any) -> bool:
    """Whether it writes variables, draws random numbers or calls out, at any depth."""
    return bool(_effects(graph))


def captured_variables(graph: Any) -> list[Any]:
    return [x for x in graph.variables if isinstance(x.handle, tf.__internal__.EagerTensor)]


def lasting_effect(graph: Any) -> str | None:
    """One that putting its variables back would not undo."""
    effects = _effects(graph)
    for kind in effects:
        if not any(pattern.fullmatch(kind) for pattern in (_UNDOABLE, _DRAWS, STATELESS_DRAWS)):
            return f"its op {kind}"
    for node in (node for body in _bodies(graph.as_graph_def()) for node in body):
        # Each trace has a stream of its own, whose state is inside the op.
        if node.op in effects and any(x in node.attr and node.attr[x].i for x in ("seed", "seed2")):
            return f"its seeded draw by {node.op}"
    known = {id(variable.handle) for variable in captured_variables(graph)}
    handles = [x for x, _ in graph.captures if x.dtype == tf.resource and id(x) not in known]
    if effects and any(map(_is_variable, handles)):
        return "a write to a variable that the trace does not list"
    return None


def _is_variable(handle: Any) -> bool:
    try:
        return bool(tf.raw_ops.VarIsInitializedOp(resource=handle))
    except tf.errors.OpError:
        return False


class Chance(NamedTuple):
    """What unseeded draws can reach."""

    results: set[int]  # By position.
    handles: set[int]  # The identities of captured variables' handles.
    arguments: bool  # Whether draws reach a variable that is an argument.


def left_to_chance(graph: Any) -> Chance:
    """It errs towards too much: all that a call or a loop gives is random if any of it is."""
    draws = _reaching(graph, lambda kind: bool(_DRAWS.fullmatch(kind)))
    reached = [op for op in graph.get_operations() if draws(op.node_def)]
    seen = set(reached)
    for op in reached:
        onward = [consumer for output in op.outputs for consumer in output.consumers()]
        if not _READS.fullmatch(op.type):
            onward += [x.op for x in op.inputs if x.dtype == tf.resource]
        reached += [other for other in dict.fromkeys(onward) if other not in seen]
        seen.update(onward)
    captured = {inner.op: id(outer) for outer, inner in graph.captures}
    return Chance(
        {position for position, output in enumerate(graph.outputs) if output.op in seen},
        {handle for op, handle in captured.items() if op in seen},
        any(x.op in seen and x.op not in captured for x in graph.inputs),
    )


def _reaching(graph: Any, is_sought: Callable[[str], bool]) -> Callable[[Any], bool]:
    """A test of whether a node is such an op, or calls a function that has one."""
    functions = {f.signature.name: f.node_def for f in graph.as_graph_def().library.function}

    @functools.cache
    def has_one(name: str) -> bool:
        return any(map(reaches, functions.get(name, ())))

    def reaches(node: Any) -> bool:
        called = [f.name for value in node.attr.values() for f in (value.func, *value.list.func)]
        return is_sought(node.op) or any(map(has_one, [node.op, *called]))

    return reaches


def outline(graph: Any, source: str) -> str:
    """A digest that is the same for any sizes and constants: of its ops, variables and source."""
    ops = Counter(node.op for body in _bodies(graph.as_graph_def()) for node in body)
    del ops["Const"]
    variables = sorted(f"{x.dtype.name}{x.shape}" for x in captured_variables(graph))
    return hashlib.sha256(repr((sorted(ops.items()), variables, source)).encode()).hexdigest()[:12]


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
