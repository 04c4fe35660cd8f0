"""Single Intel PT packets, written by libipt's encoder."""

import ctypes
import functools
import struct

_libipt = ctypes.CDLL("libipt.so.2")
_libipt.pt_alloc_encoder.restype = ctypes.c_void_p
_libipt.pt_enc_next.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
_libipt.pt_free_encoder.argtypes = [ctypes.c_void_p]

# enum pt_packet_type, in order.
_TYPES = ("invalid unknown pad psb psbend fup tip tip_pge tip_pgd tnt_8 tnt_64 mode pip vmcs cbr "
          "tsc tma mtc cyc stop ovf mnt exstop mwait pwre pwrx ptw").split()

# The members of struct pt_packet's payload union that are not a single integer.
_LAYOUTS = {"fup": "IQ", "tip": "IQ", "tip_pge": "IQ", "tip_pgd": "IQ", "tnt_8": "BQ",
            "tnt_64": "BQ", "mode": "II", "tma": "HH"}
_PACKET_BYTES = 24

# enum pt_ip_compression
IP_SUPPRESSED, IP_LOW_16, IP_LOW_32, IP_SIGN_EXTENDED_48 = range(4)


@functools.lru_cache(maxsize=4096)
def packet(name, *payload):
    out = ctypes.create_string_buffer(32)
    start = ctypes.addressof(out)
    # libipt takes a struct pt_config cut short after its size, begin, end and decode members.
    config = struct.pack("NPPPP", struct.calcsize("NPPPP"), start, start + len(out), 0, 0)
    encoder = _libipt.pt_alloc_encoder(config)
    assert encoder
    fields = struct.pack(_LAYOUTS.get(name, "Q" * len(payload)), *payload)
    request = struct.pack("I4x", _TYPES.index(name)) + fields
    size = _libipt.pt_enc_next(encoder, request.ljust(_PACKET_BYTES, b"\0"))
    _libipt.pt_free_encoder(encoder)
    assert size > 0, f"libipt refuses {name} {payload}: error {-size}"
    return out.raw[:size]


PSB = packet("psb")
