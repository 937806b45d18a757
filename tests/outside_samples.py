"""PyTorch's own `OpInfo` samples, plainly and routed: part of make test-outside

Most are too small to be routed, so each is also tried as a stack. Values, gradients, forms and
errors must agree. Other signs or pivots count only if the plain ones survive a change of last bits.
"""

import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import linwise

OTHERS = {"bmm", "matmul", "cholesky_solve", "lu", "lu_solve", "matrix_exp", "qr", "svd", "logdet"}
DTYPES = torch.float64, torch.complex128, torch.float32, torch.complex64
LENGTH = 24


def outcome(op, arguments):
    """Its results and then its gradients, or its error."""
    args, kwargs = tree_map_only(torch.Tensor, fresh, arguments)
    try:
        results = [x for x in tree_leaves(op(*args, **kwargs)) if torch.is_tensor(x)]
        moving = [x for x in tree_leaves((args, kwargs)) if getattr(x, "requires_grad", False)]
        loss = sum((x.abs() + 1).log().sum() for x in results if x.requires_grad)
        gradients = (
            torch.autograd.grad(loss, moving, allow_unused=True) if torch.is_tensor(loss) else []
        )
    except Exception as error:
        return type(error), str(error)
    return [*results, *(x for x in gradients if x is not None)]


def fresh(x):
    return x.detach().requires_grad_(x.is_floating_point() or x.is_complex())


def stacked(x):
    return x.expand(LENGTH, *x.shape).clone() if x.ndim else x


def jostled(x):
    if not (x.is_floating_point() or x.is_complex()):
        return x
    return x * (1 + torch.finfo(x.dtype).eps * torch.randint(-2, 3, x.shape))


def are_alike(ours, theirs):
    if type(ours) is tuple or type(theirs) is tuple:
        return type(ours) is type(theirs) and ours == theirs

    def is_close(x, y):
        if (x.dtype, x.shape, x.is_conj()) != (y.dtype, y.shape, y.is_conj()) or not y.numel():
            return x.shape == y.shape and x.dtype == y.dtype and not y.numel()
        share = torch.finfo(y.dtype).eps ** 0.5 if y.is_floating_point() or y.is_complex() else 0
        largest = float(y.detach().abs().nan_to_num(0, 0).max())
        steps = zip(x.shape, x.stride(), y.stride(), strict=True)
        is_laid_out = all(size == 1 or one == other for size, one, other in steps)
        return is_laid_out and torch.allclose(x, y, 0, share * max(largest, 1), equal_nan=True)

    return len(ours) == len(theirs) and all(map(is_close, ours, theirs))


def calls_of(op):
    for dtype in [x for x in DTYPES if x in op.supported_dtypes("cpu")]:
        for sample in op.sample_inputs("cpu", dtype):
            arguments = (sample.input, *sample.args), sample.kwargs
            yield from (arguments, tree_map_only(torch.Tensor, stacked, arguments))


def main():
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    linwise.planner = linwise.Planner(wisdom=":memory:", backends=["cpp"])
    count, differing, unexplained = 0, 0, []
    for op in [x for x in op_db if x.name.startswith("linalg.") or x.name in OTHERS]:
        calls = list(calls_of(op))
        plain = [outcome(op, call) for call in calls]
        with linwise.install():
            routed = [outcome(op, call) for call in calls]
        count += len(calls)
        for call, ours, theirs in zip(calls, routed, plain, strict=True):
            if not are_alike(ours, theirs):
                differing += 1
                nearby = (tree_map_only(torch.Tensor, jostled, call) for _ in range(30))
                if all(are_alike(outcome(op, other), theirs) for other in nearby):
                    shown = tree_map_only(torch.Tensor, lambda x: f"{x.dtype}{[*x.shape]}", call)
                    unexplained.append(f"  {op.name}{shown}")
    served = sum(x["calls"] for x in linwise.planner.stats().values())
    news = "PyTorch's samples: {:,} calls; {:,} routed calls; {} differ, {} unexplained"
    print(news.format(count, served, differing, len(unexplained)), *unexplained, sep="\n")
    return bool(unexplained) or not served


if __name__ == "__main__":
    sys.exit(main())
