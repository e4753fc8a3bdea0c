"""The orthonormal cosine transform along the last axis. It reflects a series at its ends, and so has no seam.

A long series goes piece by piece, and the pieces' levels are one more series. That is several times as fast.
"""

import numpy as np
import scipy  # Its `fft` loads on first use.

from ..._utils.arrays import Floats

_LONGEST, _PIECE = 8192, 1024


def to_waves(series: Floats) -> Floats:
    """The first wave is the level, which is left out."""
    length = series.shape[-1]
    if length <= _LONGEST:
        waves = scipy.fft.dct(series, norm="ortho")
    else:
        waves = _by_piece(series, inverse=False)
        waves[..., ::_PIECE] = scipy.fft.dct(waves[..., ::_PIECE], norm="ortho")
    waves[..., 0] = 0
    return np.asarray(waves)


def from_waves(waves: Floats) -> Floats:
    if waves.shape[-1] <= _LONGEST:
        return np.asarray(scipy.fft.idct(waves, norm="ortho"))
    waves = waves.copy()
    waves[..., ::_PIECE] = scipy.fft.idct(waves[..., ::_PIECE], norm="ortho")
    return _by_piece(waves, inverse=True)


def frequencies_of(length: int) -> Floats:
    """Per wave, from 0 to nearly 1."""
    if length <= _LONGEST:
        return np.arange(length) / length
    rest = length % _PIECE
    frequencies = np.r_[np.tile(np.arange(_PIECE) / _PIECE, length // _PIECE), np.arange(rest) / max(rest, 1)]
    frequencies[::_PIECE] = np.arange(len(frequencies[::_PIECE])) / length
    return np.asarray(frequencies)


def _by_piece(values: Floats, *, inverse: bool) -> Floats:
    transform, n_pieces = scipy.fft.idct if inverse else scipy.fft.dct, values.shape[-1] // _PIECE
    whole, rest = np.split(values, [n_pieces * _PIECE], axis=-1)
    pieces = [transform(whole.reshape(*whole.shape[:-1], n_pieces, _PIECE), norm="ortho").reshape(whole.shape)]
    return np.concatenate([*pieces, transform(rest, norm="ortho")], axis=-1) if rest.shape[-1] else pieces[0]
