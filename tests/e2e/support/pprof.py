"""Reads pprof's protocol buffer, and insists on what Pyroscope and Parca insist on."""
import collections
import gzip


def varints(data, at=0):
    value = shift = 0
    for at in range(at, len(data)):
        value |= (data[at] & 127) << shift
        shift += 7
        if data[at] < 128:
            yield value, at + 1
            value = shift = 0


def fields(data):
    """The values of a message, by field number."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = next(varints(data, at))
        value, at = next(varints(data, at))
        assert key & 7 in (0, 2), "an unknown wire type"
        if key & 7:
            value, at = data[at:at + value], at + value
        found[key >> 3].append(value)
    assert at == len(data), "a field runs past its message"
    return found


def number(message, field):
    return message[field][-1] if message[field] else 0


def numbers(message, field):
    return [value for packed in message[field] for value, _ in varints(packed)]


def table(rows):
    """By id. The ids must run from 1, in order."""
    rows = [fields(row) for row in rows]
    assert [number(row, 1) for row in rows] == list(range(1, len(rows) + 1)), "ids are out of order"
    return dict(enumerate(rows, 1))


Sample = collections.namedtuple("Sample", "stack values labels")


class Pprof:
    """A sample's stack is its functions' names, from the leaf."""

    def __init__(self, packed):
        data = gzip.decompress(packed)
        top = fields(data)
        text = [string.decode("utf-8") for string in top[6]]
        assert text[0] == "", "the first string is not empty"
        self.size, self.time_ns, self.duration_ns = len(data), number(top, 9), number(top, 10)
        self.types = [(text[number(kind, 1)], text[number(kind, 2)])
                      for kind in map(fields, top[1])]
        mappings, functions, names = table(top[3]), table(top[5]), {}
        for id, location in table(top[4]).items():
            assert number(location, 2) in mappings
            line, = map(fields, location[4])
            names[id] = text[number(functions[number(line, 1)], 2)]
        self.samples = [
            Sample(tuple(names[id] for id in numbers(sample, 1)), numbers(sample, 2),
                   {text[number(label, 1)]: text[number(label, 2)] or number(label, 3)
                    for label in map(fields, sample[3])})
            for sample in map(fields, top[2])]
        assert all(len(sample.values) == len(self.types) for sample in self.samples)

    def count(self, leaf, **labels):
        return sum(sample.values[0] for sample in self.samples
                   if sample.stack[0] == leaf and labels.items() <= sample.labels.items())
