"""Reads what report prints."""

FLAT = ("--no-children", "-g", "none")


def rows(percore, *args, event=0):
    return percore.json("report", "--json", *args)["events"][event]["rows"]


def by(key, found, value="samples"):
    """The sum of a value for each key."""
    sums = {}
    for row in found:
        sums[row[key]] = sums.get(row[key], 0) + row[value]
    return sums


def body(text):
    """The lines that are no comments, without the blanks that perf leaves at their ends."""
    return [line.rstrip() for line in text.splitlines() if line.strip() and line[0] != "#"]


def head(text):
    return text.split("# Total Lost Samples")[0]


def fields(reader, *args):
    """Each row's columns, from percore or from perf."""
    text = reader("report", "--stdio", "-f", "-t", "|", *args).stdout
    return [[field.strip() for field in line.split("|")] for line in body(text)]
