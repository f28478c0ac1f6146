"""Prints a sequence file's segments as JSON, knowing only what docs/trail.md says."""

import io
import json
import struct
import sys
import zlib


def number(stream):
    value = shift = 0
    while True:
        byte = stream.read(1)[0]
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return value


def text(stream):
    return stream.read(number(stream)).decode()


def row(stream):
    cell = lambda n: False if n == 0 else None if n == 1 else stream.read(n - 2).decode()
    return [cell(number(stream)) for _ in range(number(stream))]


def frame(stream):
    length, inverted, checksum = struct.unpack("<III", stream.read(12))
    body = stream.read(length)
    assert length ^ inverted == 0xFFFFFFFF and zlib.crc32(body) == checksum
    return body


def segment(body):
    stream = io.BytesIO(body)
    (link,) = struct.unpack("<I", stream.read(4))
    _notification, _table_number, _serial = number(stream), number(stream), number(stream)
    flags, transaction_id, _time = stream.read(1)[0], text(stream), stream.read(12)
    origin = [text(stream) for _ in range(5)] if flags & 8 else None
    actions = []
    while stream.tell() < len(body):
        action, kind, _flag = number(stream), stream.read(1).decode(), stream.read(1)
        parts = {"c": [], "x": [], "a": [text, row]}.get(kind, [row, row])
        actions.append([action, kind] + [part(stream) for part in parts])
    return {"id": transaction_id, "link": link, "origin": origin, "actions": actions}


with open(sys.argv[1], "rb") as file:
    assert file.read(13) == b"AFTRAIL\n\1\0\0\0H"
    assert "columns" in json.loads(frame(file))["table"]
    segments = []
    while kind := file.read(1):
        if kind == b"R":
            status = file.read(1).decode()
        else:
            assert kind == b"S"
            segments.append({"offset": file.tell() - 1, "status": status, **segment(frame(file))})
    json.dump(segments, sys.stdout)
