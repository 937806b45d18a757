import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linwise import UsageError
from linwise.ops.reading import read_problem
from linwise.workload.reader import read_line

CANONICAL = [
    "solve_triangular(f64[2048,2048], f64[2048,1], lower=True)",
    "solve_triangular(c64[3,3].strided, c64[3], check_finite=False, trans=2)",
    "matmul(f32[1000,8,8], f32[8,8].F)",
    "cho_solve((f64[8,8], True), f64[8])",
    "lu_solve((f64[8,8].F, i32[8]), f64[8], trans=1)",
    "solve(f64[8,8].torch, f64[8].torch, assume_a='pos')",
]


@pytest.mark.parametrize("text", CANONICAL)
def test_keys_read_back_as_themselves(text):
    assert str(read_problem(text)) == text
    typed = " " + text.replace(",", " ,\t").replace("[", " [ ").replace("=", " = ") + "\u00a0"
    assert str(read_problem(typed.upper().replace("'POS'", "'pos'"))) == text
    assert str(read_problem(text.lower())) == text


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        ("solve(float32[4,4], float64[4].F, overwrite_a=True)", "solve(f64[4,4], f64[4])"),
        (
            "solve_triangular(i64[4,4], f64[4], 'T', False)",
            "solve_triangular(f64[4,4], f64[4], trans=1)",
        ),
        ("inv(f64[4,4], lower=True, assume_a='general')", "inv(f64[4,4], assume_a='gen')"),
    ],
)
def test_keys_are_canonical(typed, key):
    assert str(read_problem(typed)) == key


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("slove(f64[4,4], f64[4])", "unknown op 'slove'; choose from solve_triangular, matmul"),
        ("inv(f65[4,4])", "unknown dtype 'f65'; choose from f32, f64"),
        ("inv(f64[4,4].T)", "unknown mark 'T'; choose from F, strided"),
        ("inv(f64[4,4], upper=True)", "unexpected keyword argument 'upper'; its flags are"),
        ("inv(f64[4,5])", "expected a square matrix"),
        ("inv(f64[4,-4])", "-4 is not a size"),
        ("inv(f64[4,4]", "cannot read"),
        ("inv(4)", "an operand should look like"),
        ("inv(__import__('os').getcwd())", "is not an operand"),
        ("cholesky(f64[4,4], lower='no')", "lower should be True or False"),
        ("inv(" + "(" * 2000, "may be 1000 characters"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(UsageError, match=message):
        read_problem(text)


PIECES = [
    *"()[],.=*-#'\x00\\014né�",
    *("1e999", "99999999999999999999", "True", "None", "'pos'", "lower", "trans", "assume_a"),
    *("solve", "inv", "eigh", "matmul", "cho_solve", "lu_solve"),
    *("f64", "c64", "bool", "F", "torch", "out"),
    *("f64[4,4]", "i32[4]", "f64[()]", " for n in ", "range", "**", " ", "\n", "lambda:", "{}"),
]


@settings(max_examples=1500)
@given(
    st.sampled_from(CANONICAL),
    st.lists(st.tuples(st.integers(0, 70), st.integers(0, 9), st.sampled_from(PIECES)), max_size=3),
    st.text(),
)
def test_only_our_own_error_comes_out(text, edits, anything):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    for reader in (read_problem, read_line):
        for given_text in (text, anything):
            with contextlib.suppress(UsageError):
                reader(given_text)
