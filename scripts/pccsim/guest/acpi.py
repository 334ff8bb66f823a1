"""The ACPI tables from which Linux learns of cores, interrupt controllers and nodes."""

from struct import pack

from pccsim.config.topology import Topology

ADDRESS = 0xE0000
_OEM = b"PCCSIM"
_ENABLED = 1
_IO_APIC_ID = 16


def _with_checksum(data: bytes, offset: int, length: int | None = None) -> bytes:
    return data[:offset] + bytes([-sum(data[:length]) % 256]) + data[offset + 1 :]


def _table(signature: bytes, revision: int, body: bytes) -> bytes:
    size = 36 + len(body)
    header = pack("<4sIBx6s8sI4sI", signature, size, revision, _OEM, _OEM + b"  ", 1, b"PCC ", 1)
    return _with_checksum(header + body, 9)


def _madt(topology: Topology) -> bytes:
    body = pack("<II", 0xFEE00000, 1)  # the local APICs, and "has 8259s"
    for core in range(topology.cores):
        body += pack("<BBBBI", 0, 8, core, core, _ENABLED)
    body += pack("<BBBxII", 1, 12, _IO_APIC_ID, 0xFEC00000, 0)
    body += pack("<BBBBIH", 2, 10, 0, 0, 2, 0b0101)  # the timer: pin 2, rising edge
    return _table(b"APIC", 3, body)


def _srat(topology: Topology) -> bytes:
    body = pack("<I8x", 1)
    for core, number in enumerate(topology.node_of_core):
        body += pack("<BBBBI8x", 0, 16, number, core, _ENABLED)
    for number, node in enumerate(topology.nodes):
        for span in node.spans:
            body += pack("<BBI2xQQ4xI8x", 1, 40, number, *span, _ENABLED)
    return _table(b"SRAT", 3, body)


def _slit(topology: Topology) -> bytes:
    distances = b"".join(bytes(node.distances) for node in topology.nodes)
    return _table(b"SLIT", 1, pack("<Q", len(topology.nodes)) + distances)


def tables(topology: Topology) -> bytes:
    """All the tables as one block, which belongs at ADDRESS, where Linux looks for them."""
    blob, addresses = bytes(64), b""
    for table in (_madt(topology), _srat(topology), _slit(topology)):
        addresses += pack("<Q", ADDRESS + len(blob))
        blob += table + bytes(-len(table) % 16)
    pointer = pack("<8sx6sBIIQ4x", b"RSD PTR ", _OEM, 2, 0, 36, ADDRESS + len(blob))
    pointer = _with_checksum(_with_checksum(pointer, 8, 20), 32)
    return pointer + blob[len(pointer) :] + _table(b"XSDT", 1, addresses)
