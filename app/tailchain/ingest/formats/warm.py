"""Compiling the kernels that decode and assemble, so that no request waits for one."""

import cramjam

from tailchain.ingest.assembly.assembler import assemble
from tailchain.ingest.assembly.mapping import Mapping
from tailchain.ingest.assembly.streak import leaves_a_hole
from tailchain.ingest.assembly.timeline import Pending
from tailchain.ingest.formats.line_protocol import decode_lines
from tailchain.ingest.formats.remote_write import decode_remote_write
from tailchain.ingest.formats.rest_json import decode_batch
from tailchain.monitor.identity import are_new, first_occurrences

_ONE_SAMPLE = b"\x0a\x02\x12\x00"


def compile_decoding() -> None:
    mapping, identities = Mapping(), decode_batch(b'{"values":{"a":1}}', 0, 1).identities
    are_new(identities, identities)
    first_occurrences(identities)
    decode_remote_write(bytes(cramjam.snappy.compress_raw(_ONE_SAMPLE)), mapping)
    pieces = decode_lines(b"m a=1e0 1\nm a=2 2", "s", mapping, 0).by_asset["m"]
    assemble(Pending(), pieces, 0, (), mapping)
    leaves_a_hole(0, 0, 0)
