"""How the host describes a sort to its kernel. Both sides import this, so it has no NKI."""

from typing import NamedTuple

LIMB_BITS = 29
_SEGMENT_BITS = 7  # A transfer of runs below 128 words spends its time on descriptors.
_FEWEST_CROSSING = 3

# A piece is what one partition encodes or decodes at a time. The host tabulates, for each: where
# it starts in the source; its first position in the row; how many leading elements are padding;
# where it is decoded from; and where its values and its positions go, or -1 for nowhere.
SOURCE, FIRST, PADDED, SORTED, VALUES, POSITIONS, COLUMNS = range(7)


class Record(NamedTuple):
    """What is sorted in an element's stead: its key, then its position, then a float's sign.

    A plain record is just the element's value as a float32. `exponent_bits` is 0 for integers.
    A complex number has a key and a sign for each of its `parts`, after two bits for which are NaN.
    """

    key_bits: int
    exponent_bits: int
    is_signed: bool
    is_descending: bool
    position_bits: int = 0
    sign_bits: int = 0
    parts: int = 1
    is_plain: bool = False

    @property
    def nan_bits(self) -> int:
        """The bits that lead the keys."""
        return 2 * (self.parts > 1)

    @property
    def bits(self) -> int:
        """All the bits of a record that is not plain."""
        return self.nan_bits + self.parts * (self.key_bits + self.sign_bits) + self.position_bits

    @property
    def limbs(self) -> int:
        """The float32 values that hold one record."""
        return 1 if self.is_plain else -(-self.bits // LIMB_BITS)


class Pass(NamedTuple):
    """One trip of all records through SBUF.

    A partition holds 2**`bits` segments that lie 2**`low` apart, and compares across them. With
    no `bits` it holds one run, and finishes the merges of blocks of 2**level for each of `levels`.
    """

    levels: range
    low: int = 0
    bits: int = 0


class Network(NamedTuple):
    """Rows padded to 2**`row_bits` records, in `tiles` for each core of 128 x 2**`lane_bits`.

    A piece has `piece_rows` times `piece_width` elements, and fills `piece_span` records.
    """

    row_bits: int
    lane_bits: int
    tiles: int
    piece_rows: int
    piece_width: int
    piece_span: int

    @property
    def records(self) -> int:
        """The records of both cores, with all padding."""
        return 2 * self.tiles * 128 << self.lane_bits

    def passes(self) -> list[Pass]:
        """Return the passes of a bitonic sort of every row."""
        lane = self.lane_bits
        most = max(_FEWEST_CROSSING, lane - _SEGMENT_BITS)
        passes = [Pass(range(1, min(self.row_bits, lane) + 1))]
        for level in range(lane + 1, self.row_bits + 1):
            high = level
            for left in range(-(-(level - lane) // most), 0, -1):
                bits = (high - lane) // left
                high -= bits
                passes.append(Pass(range(0), high, bits))
            passes.append(Pass(range(level, level + 1)))
        return passes
