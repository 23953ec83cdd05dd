"""Inputs that grow in one way each, for `benches/compare scaling`.

A shape takes a count and yields LLVM IR whose length is in proportion to it, or less.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from math import isqrt

Lines = Iterator[str]
Generator = Callable[[int], Lines]


@dataclass(frozen=True)
class Shape:
    generate: Generator
    # The input may be past a limit or malformed. It is the refusal that is timed then.
    may_be_refused: bool
    suffix: str


SHAPES: dict[str, Shape] = {}


def shape(*, may_be_refused: bool = False, suffix: str = ".ll") -> Callable[[Generator], Generator]:
    def register(generate: Generator) -> Generator:
        SHAPES[generate.__name__] = Shape(generate, may_be_refused, suffix)
        return generate

    return register


def function(body: Generator) -> Generator:
    """Makes a unit of the body of one function."""

    @wraps(body)
    def unit(count: int) -> Lines:
        yield "declare i32 @g(i32)\ndeclare i32 @personality(...)"
        yield "define i32 @f(ptr %p, ptr %q, i32 %n, i32 %v0) personality ptr @personality {\nb0:"
        yield from body(count)
        yield "}"

    return unit


# One large function


@shape()
@function
def blocks(count: int) -> Lines:
    for i in range(count // 2):
        yield f"%c{i} = icmp ugt i32 %v{i}, {i + 9}\nbr i1 %c{i}, label %t{i}, label %b{i + 1}"
        yield f"t{i}:\n%w{i} = udiv i32 %n, %v{i}\nbr label %b{i + 1}"
        yield f"b{i + 1}:\n%v{i + 1} = phi i32 [%v{i}, %b{i}], [%w{i}, %t{i}]"
    yield f"ret i32 %v{count // 2}"


@shape()
@function
def accesses(count: int) -> Lines:
    for i in range(count // 2):
        yield f"%a{i} = getelementptr i32, ptr %p, i32 {i}\n%l{i} = load i32, ptr %a{i}\n%v{i + 1} = xor i32 %v{i}, %l{i}"
        yield f"%d{i} = getelementptr i32, ptr %q, i32 {i}\nstore i32 %v{i + 1}, ptr %d{i}"
    yield "ret i32 0"


@shape()
@function
def cases(count: int) -> Lines:
    yield "switch i32 %n, label %end [" + " ".join(f"i32 {i + i // 50 * 999}, label %c{i}" for i in range(count)) + "]"
    yield from (f"c{i}:\n%r{i} = call i32 @g(i32 {i})\nbr label %end" for i in range(count))
    yield "end:\n%r = phi i32 [0, %b0], " + ", ".join(f"[%r{i}, %c{i}]" for i in range(count)) + "\nret i32 %r"


@shape()
@function
def live_values(count: int) -> Lines:
    yield from (f"%l{i} = load volatile i32, ptr %p" for i in range(count))
    yield from (f"store volatile i32 %l{i}, ptr %q" for i in range(count))
    yield "ret i32 0"


@shape()
@function
def calls(count: int) -> Lines:
    yield from (f"%v{i + 1} = call i32 @g(i32 %v{i})" for i in range(count))
    yield f"ret i32 %v{count}"


@shape()
@function
def nested_loops(count: int) -> Lines:
    depth = count // 100
    for i in range(depth):
        yield f"br label %b{i + 1}\nb{i + 1}:\n%i{i} = phi i32 [0, %b{i}], [%next{i}, %latch{i}]"
    yield f"store volatile i32 %i{depth - 1}, ptr %p\nbr label %latch{depth - 1}"
    for i in reversed(range(depth)):
        yield f"latch{i}:\n%next{i} = add i32 %i{i}, 1\n%more{i} = icmp ult i32 %next{i}, %n"
        yield f"br i1 %more{i}, label %b{i + 1}, label %{f'latch{i - 1}' if i else 'end'}"
    yield "end:\nret i32 0"


# Many variables that are live across many blocks


def live_across(count: int, step: Callable[[int], str], ty: str = "i32", before: str = "", after: str = "") -> Lines:
    """Sets variables `%s{i}`, runs steps that each lead to `b{i + 1}`, and then reads them all."""
    variables = range(count // 10)
    yield from (f"%s{i} = alloca {ty}" for i in variables)
    if ty != "i32":
        yield from (f"%e{i} = getelementptr i32, ptr %s{i}, i32 1\nstore i32 0, ptr %e{i}" for i in variables)
    yield from (f"%d{i} = call i32 @g(i32 {i})\nstore i32 %d{i}, ptr %s{i}" for i in variables)
    yield before
    yield from (f"{step(i)}\nb{i + 1}:" for i in variables)
    yield after
    yield from (f"%u{i} = load i32, ptr %s{i}\ncall i32 @g(i32 %u{i})" for i in variables)
    yield "ret i32 0"


def branch(i: int, taken: str, otherwise: str) -> str:
    return f"%x{i} = call i32 @g(i32 0)\n%c{i} = icmp eq i32 %x{i}, 0\nbr i1 %c{i}, label %{taken}, label %{otherwise}"


def conditional(i: int, work: str) -> str:
    return f"{branch(i, f't{i}', f'b{i + 1}')}\nt{i}:\n%w{i} = call i32 @g(i32 {i})\n{work}\nbr label %b{i + 1}"


def conditional_update(i: int) -> str:
    return conditional(i, f"store i32 %w{i}, ptr %s{i}")


@shape()
@function
def live_across_branches(count: int) -> Lines:
    return live_across(count, lambda i: conditional(i, ""))


@shape()
@function
def live_across_updates(count: int) -> Lines:
    return live_across(count, conditional_update)


@shape()
@function
def fields_across_updates(count: int) -> Lines:
    return live_across(count, conditional_update, ty="[2 x i32]")


@shape()
@function
def updates_in_a_loop(count: int) -> Lines:
    latch = branch(-1, "head", "end") + "\nend:"
    return live_across(count, conditional_update, before="br label %head\nhead:", after=latch)


@shape()
@function
def live_across_loops(count: int) -> Lines:
    return live_across(count, lambda i: f"br label %l{i}\nl{i}:\n{branch(i, f'l{i}', f'b{i + 1}')}")


@shape()
@function
def live_across_switches(count: int) -> Lines:
    def step(i: int) -> str:
        targets = " ".join(f"i32 {case}, label %t{i}.{case}" for case in range(3))
        arms = "\n".join(f"t{i}.{case}:\ncall i32 @g(i32 {case})\nbr label %b{i + 1}" for case in range(3))
        return f"%x{i} = call i32 @g(i32 0)\nswitch i32 %x{i}, label %b{i + 1} [{targets}]\n{arms}"

    return live_across(count, step)


@shape()
@function
def live_across_cases(count: int) -> Lines:
    targets = " ".join(f"i32 {i}, label %t{i}" for i in range(count // 10))
    arms = "\n".join(f"t{i}:\n%k{i} = load i32, ptr %s{i}\ncall i32 @g(i32 %k{i})\nbr label %end" for i in range(count // 10))
    return live_across(count, lambda i: f"br label %b{i + 1}", after=f"switch i32 %n, label %end [{targets}]\n{arms}\nend:")


@shape()
@function
def live_across_invokes(count: int) -> Lines:
    pad = "br label %end\npad:\nlandingpad {ptr, i32} catch ptr null\nbr label %end\nend:"
    return live_across(count, lambda i: f"invoke i32 @g(i32 {i}) to label %b{i + 1} unwind label %pad", after=pad)


@shape()
@function
def results_of_invokes(count: int) -> Lines:
    results = range(count // 10)
    yield from (f"%r{i} = invoke i32 @g(i32 {i}) to label %b{i + 1} unwind label %pad\nb{i + 1}:" for i in results)
    yield from (f"call i32 @g(i32 %r{i})" for i in results)
    yield "ret i32 0\npad:\nlandingpad {ptr, i32} catch ptr null\nret i32 1"


# Call graphs


def call_graph(count: int, callees: Callable[[int], Iterable[int]], attributes: str = "", has_effect: bool = False) -> Lines:
    """Local functions, of which the first is called from outside."""
    yield "declare i32 @g(i32)\ndefine i32 @enter(i32 %x) {\n%r = call i32 @f0(i32 %x)\nret i32 %r\n}"
    for i in range(count):
        yield f"define internal i32 @f{i}(i32 %v0) {attributes} {{"
        yield f"%c = icmp slt i32 %v0, 1\nbr i1 %c, label %done, label %more\ndone:\nret i32 {i}\nmore:"
        targets = [*(f"f{callee}" for callee in callees(i)), *["g"] * has_effect]
        for k, target in enumerate(targets):
            yield f"%r{k} = call i32 @{target}(i32 %v{k})\n%v{k + 1} = xor i32 %r{k}, %v0"
        yield f"ret i32 %v{len(targets)}\n}}"


def chain(count: int, calls_each: int, attributes: str = "") -> Lines:
    return call_graph(count, lambda i: [i + 1] * calls_each if i + 1 < count else [], attributes, has_effect=True)


@shape()
def ring_of_two_calls(count: int) -> Lines:
    size = count // 10
    return call_graph(size, lambda i: [(i + 1) % size, (i + 7) % size])


@shape()
def ring_of_only_calls(count: int) -> Lines:
    size = count // 10
    return call_graph(size, lambda i: [(i + 1) % size], has_effect=True)


@shape()
def ring_of_always_inline(count: int) -> Lines:
    size = count // 10
    return call_graph(size, lambda i: [(i + 1) % size, (i + 7) % size], "alwaysinline")


@shape()
def clique(count: int) -> Lines:
    return call_graph(isqrt(count), lambda _: range(isqrt(count)))


@shape()
def star(count: int) -> Lines:
    size = count // 10
    return call_graph(size, lambda i: [0] if i else [*range(1, size)] * 2)


@shape()
def chain_of_only_calls(count: int) -> Lines:
    return chain(count // 10, 1)


@shape()
def chain_of_always_inline(count: int) -> Lines:
    return chain(count // 10, 1, "alwaysinline")


@shape()
def doubling_inline(count: int) -> Lines:
    return chain(count // 10, 2, "inlinehint")


@shape(may_be_refused=True)
def doubling_always_inline(count: int) -> Lines:
    return chain(count // 250, 2, "alwaysinline")


# Chains of symbols, types, values and metadata


@shape()
def aliases(count: int) -> Lines:
    yield "@a0 = global i32 1"
    yield from (f"@a{i + 1} = alias i32, ptr @a{i}" for i in range(count))


@shape()
def named_types(count: int) -> Lines:
    yield "%t0 = type i32"
    yield from (f"%t{i + 1} = type %t{i}" for i in range(count))
    yield f"@g = global %t{count} 1"


@shape(may_be_refused=True)
def deep_type(count: int) -> Lines:
    yield "@g = global " + "[1 x " * count + "i8" + "]" * count + " zeroinitializer"


@shape()
def deep_and_wide_type(count: int) -> Lines:
    yield "@g = global " + "[1 x " * 200 + "{" + "i8, " * count + "i8}" + "]" * 200 + " zeroinitializer"


@shape()
@function
def insertvalue(count: int) -> Lines:
    size = count // 10
    for i in range(size):
        yield f"%a{i} = insertvalue [{size} x i32] {f'%a{i - 1}' if i else 'poison'}, i32 %n, {i}"
    yield f"store [{size} x i32] %a{size - 1}, ptr %p\nret i32 0"


@shape()
@function
def extractvalue(count: int) -> Lines:
    size = count // 10
    yield f"%a = load [{size} x i32], ptr %p"
    yield from (f"%e{i} = extractvalue [{size} x i32] %a, {i}\n%v{i + 1} = xor i32 %v{i}, %e{i}" for i in range(size))
    yield f"ret i32 %v{size}"


@shape()
@function
def insertelement(count: int) -> Lines:
    size = min(count // 25, 4096)
    for i in range(size):
        yield f"%a{i} = insertelement <{size} x ptr> {f'%a{i - 1}' if i else 'poison'}, ptr %q, i32 {i}"
    yield f"store <{size} x ptr> %a{size - 1}, ptr %p\nret i32 0"


@shape(may_be_refused=True)
@function
def selects_of_aggregates(count: int) -> Lines:
    size = count // 100
    ty = f"[{size} x i32]"
    yield f"%a0 = load {ty}, ptr %p\n%other = load {ty}, ptr %q"
    for i in range(size):
        yield f"%c{i} = icmp eq i32 %n, {i}\n%a{i + 1} = select i1 %c{i}, {ty} %a{i}, {ty} %other"
    yield f"store {ty} %a{size}, ptr %p\nret i32 0"


@shape()
@function
def addresses(count: int) -> Lines:
    yield "%a0 = getelementptr i8, ptr %p, i32 1"
    for i in range(count // 2):
        yield f"%a{i + 1} = getelementptr i8, ptr %a{i}, i32 {'%n' if i % 2 else 1}\nstore i8 0, ptr %a{i + 1}"
    yield "ret i32 0"


@shape()
def metadata(count: int) -> Lines:
    size = count // 10
    yield "define void @f(ptr %p) {"
    yield from (f"load volatile i32, ptr %p, !range !0, !noalias !{i + 1}" for i in range(size))
    yield "ret void\n}\n!0 = !{" + ", ".join(f"i32 {2 * i}" for i in range(2 * size)) + "}"
    yield from (f"!{i + 1} = !{{!{i + 2}}}" for i in range(size))
    yield f"!{size + 1} = !{{}}"


# Errors on long lines


@shape(may_be_refused=True)
def error_in_ir(count: int) -> Lines:
    yield f"@g = global [{10 * count} x i8] [" + "i8 1, " * (10 * count - 1) + "i8 oops]"


@shape(may_be_refused=True, suffix=".firn")
def error_in_firn_text(count: int) -> Lines:
    yield "oops" * 10 * count
