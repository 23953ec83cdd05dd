"""Steps through a generated program by instructions, and compares each variable that gdb shows with its true value.

The program's traced build has written `trace`: for each statement that ran, its line and what the variables were.
"""

import collections

import gdb

MOST_STEPS = 2500


def read_trace() -> dict[tuple[int, str], set[int]]:
    """For each line and variable, the values that it has before or after the line's statement."""
    values: dict[tuple[int, str], set[int]] = collections.defaultdict(set)
    with open("trace") as trace:
        for row in trace:
            line, *pairs = row.split()
            for name, value in (pair.split("=") for pair in pairs):
                values[int(line), name].add(int(value))
    return values


def main() -> None:
    true_values = read_trace()
    names = collections.defaultdict(list)
    for line, name in true_values:
        names[line].append(name)
    counts: collections.Counter[str] = collections.Counter()
    gdb.execute("break work", to_string=True)
    gdb.execute("run", to_string=True)
    gdb.execute("delete")
    for _ in range(MOST_STEPS):
        frame = gdb.newest_frame()
        if frame.name() == "main":
            break
        while frame.name() != "main":
            frame.select()
            line = frame.find_sal().line
            for name in names[line]:
                try:
                    value = gdb.parse_and_eval(name)
                    shown = None if value.is_optimized_out else int(value)
                except gdb.error:
                    shown = None
                if shown is None:
                    counts["gone"] += 1
                elif shown in true_values[line, name]:
                    counts["right"] += 1
                else:
                    counts["wrong"] += 1
                    print(f"wrong: {name} = {shown} on line {line} at {frame.pc():#x}")
            frame = frame.older()
        gdb.execute("stepi", to_string=True)
    print(f"counts {counts['right']} {counts['gone']} {counts['wrong']}")


main()
